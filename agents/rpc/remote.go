package rpc

import (
	"context"
	"encoding/binary"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Between nodes, flow is controlled for each receiving rank, so that one that is not
// reading holds up only what is meant for it. A message is that rank's index and then
// a fragment or, in the other direction, a number of bytes that it has taken.
const (
	windowBytes  = 1 << 20
	creditAfter  = windowBytes / 4
	creditLength = 16
)

// flows is guarded by the router's mu.
type flows struct {
	untaken map[int]int   // bytes sent, by rank on another node
	room    chan struct{} // closed when some have been taken
	inboxes map[int][]parcel
	taken   map[[2]int]int // bytes not yet credited, by node and local rank
}

type parcel struct {
	protocol.Fragment
	node, bytes int
}

func newFlows() flows {
	return flows{untaken: map[int]int{}, room: make(chan struct{}), inboxes: map[int][]parcel{}, taken: map[[2]int]int{}}
}

func (f *flows) announceRoom() {
	close(f.room)
	f.room = make(chan struct{})
}

// sendAway drops the fragment if the node is lost, which is reported through NodeLost.
func (r *Router) sendAway(ctx context.Context, to int, f protocol.Fragment) {
	node, message := r.roster.Ranks[to].Node, f.Append(protocol.AppendWords(make([]byte, 0, 64+len(f.Data)), uint64(to)))
	r.mu.Lock()
	for f.Purpose != protocol.Lost && r.flows.untaken[to] >= windowBytes && r.lost[node] == nil {
		room := r.flows.room
		r.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
	}
	r.flows.untaken[to] += len(message)
	r.mu.Unlock()
	_ = r.mesh.Push(ctx, node, mesh.Calls, message)
}

// Message implements mesh.Handler. It never blocks.
func (r *Router) Message(node int, message []byte) {
	if len(message) < creditLength || binary.LittleEndian.Uint64(message) >= uint64(len(r.roster.Ranks)) {
		return
	}
	to := int(binary.LittleEndian.Uint64(message))
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(message) == creditLength {
		r.flows.untaken[to] -= int(binary.LittleEndian.Uint64(message[8:]))
		r.flows.announceRoom()
	} else if f, err := protocol.ParseFragment(message[8:]); err == nil && f.Peer < len(r.roster.Ranks) {
		if r.flows.inboxes[to] = append(r.flows.inboxes[to], parcel{f, node, len(message)}); len(r.flows.inboxes[to]) == 1 {
			go r.handOver(to)
		}
	}
}

// handOver empties a rank's inbox. A parcel stays in it until it has been delivered.
func (r *Router) handOver(to int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.flows.inboxes[to]) > 0 {
		p := r.flows.inboxes[to][0]
		r.mu.Unlock()
		r.arrive(to, p.Fragment)
		r.mu.Lock()
		r.flows.inboxes[to][0] = parcel{}
		r.flows.inboxes[to] = r.flows.inboxes[to][1:]
		flow := [2]int{p.node, to}
		if r.flows.taken[flow] += p.bytes; r.flows.taken[flow] >= creditAfter {
			r.mesh.Notify(p.node, mesh.Calls, protocol.AppendWords(nil, uint64(to), uint64(r.flows.taken[flow])))
			delete(r.flows.taken, flow)
		}
	}
}
