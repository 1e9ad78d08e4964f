package collective

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// How long a time-out waits to hear who has arrived on other nodes.
const queryPatience = time.Second

// departure is the end of a rank.
type departure struct {
	roster.Departure
	Made  map[uint64]uint64 // after a clean exit, its calls by group, which can still complete
	order int               // in which this node heard
}

// Depart records that a rank on this node has ended; how completes "rank 1 …".
func (e *Engine) Depart(rank int, how string, clean bool) {
	d := departure{Departure: roster.Departure{Rank: rank, How: how, Clean: clean}, Made: map[uint64]uint64{}}
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, l := range e.ledgers {
		if clean && l.made[rank] > 0 {
			d.Made[id] = l.made[rank]
		}
	}
	e.markGone(d)
	for node := range e.watchers {
		e.tell(node, notice{Departed: &d})
	}
}

// watch wants mu held. Only nodes that share a group hear of each other's ranks, so
// a job that never uses the data plane makes no connection.
func (e *Engine) watch(nodes []int) {
	for _, node := range nodes {
		if node != e.roster.Self && !e.watched[node] {
			e.watched[node] = true
			e.tell(node, notice{Watch: true})
		}
	}
}

// Departures is a roster.Departures.
func (e *Engine) Departures(tell func(roster.Departure)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners = append(e.listeners, tell)
	for _, d := range e.gone {
		tell(d.Departure)
	}
	for node := range e.roster.Nodes {
		e.watch([]int{node})
	}
}

func (e *Engine) addWatcher(node int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers[node] = true
	for rank, d := range e.gone {
		if e.roster.Ranks[rank].Node == e.roster.Self {
			e.tell(node, notice{Departed: &d})
		}
	}
}

func (e *Engine) recordDeparture(d departure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.markGone(d)
}

func (e *Engine) markGone(d departure) {
	d.order = len(e.gone)
	e.gone[d.Rank] = d
	for _, tell := range e.listeners {
		tell(d.Departure)
	}
	e.reconsider()
}

// NodeLost implements mesh.Handler.
func (e *Engine) NodeLost(node int, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lost[node] = cause
	e.reconsider()
}

// Close fails all calls, now and later.
func (e *Engine) Close() { e.NodeLost(e.roster.Self, mesh.ErrClosed) }

// reconsider fails the calls that have become hopeless. It wants mu held.
func (e *Engine) reconsider() {
	for _, l := range e.ledgers {
		for number, op := range l.operations {
			if l.group == nil {
				continue
			}
			if doom := e.doom(l.group, number); doom != nil {
				e.condemn(op, doom)
				e.retire(op)
			}
		}
	}
	e.reconsiderPairs()
}

// condemn fails a doomed operation. All nodes hear of a rank's end, but a link may be
// lost between just two of them. It wants mu held.
func (e *Engine) condemn(op *operation, doom *protocol.Error) {
	if len(e.lost) > 0 && e.lost[e.roster.Self] == nil {
		e.announce(op, op.ledger.group, doom)
	}
	op.fail(doom)
}

// doom says why a group's call can never complete, or returns nil. It wants mu held.
func (e *Engine) doom(g *Group, number uint64) *protocol.Error {
	var first *departure
	for rank, d := range e.gone {
		// The first to go is more to the point than those that followed because of it.
		if _, member := g.rankOf[rank]; member && d.Made[g.ID()] <= number && (first == nil || d.order < first.order) {
			first = &d
		}
	}
	if first != nil {
		return e.peerLost(g, first.Rank)
	}
	for node := range e.lost {
		for _, member := range g.members {
			// A runner ends after its ranks. If they had made the call, the mesh tells whether it is still needed.
			if _, gone := e.gone[member]; e.roster.Ranks[member].Node == node && (!gone || node == e.roster.Self) {
				return e.peerLost(g, member)
			}
		}
	}
	return nil
}

// peerLost says why a member is out of reach, or returns nil. It wants mu held.
func (e *Engine) peerLost(g *Group, member int) *protocol.Error {
	if d, gone := e.gone[member]; gone {
		return protocol.Errorf(protocol.PeerLost, "%s %s", e.name(g, g.rankOf[member]), d.How)
	}
	for _, node := range []int{e.roster.Self, e.roster.Ranks[member].Node} {
		if cause := e.lost[node]; cause != nil {
			return protocol.Errorf(protocol.PeerLost, "%s is lost with its node: %v", e.name(g, g.rankOf[member]), cause)
		}
	}
	return nil
}

func (e *Engine) abandonment(call *Call) *protocol.Error {
	return protocol.Errorf(protocol.PeerLost, "%s left in the middle of %s: it has ended, or was interrupted",
		e.name(call.Group, call.Group.rankOf[call.Caller]), cmp.Or(call.Label, call.Operation.String()))
}

// explain words an error of the mesh or of a buffer.
func (e *Engine) explain(err error) *protocol.Error {
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		return known
	}
	if lost, ok := errors.AsType[*mesh.LostError](err); ok {
		return protocol.Errorf(protocol.PeerLost, "node %s is lost: %v", e.roster.Nodes[lost.Node].Name, lost.Cause)
	}
	return protocol.Errorf(protocol.PeerLost, "%v", err)
}

// failEverywhere fails an operation for all members, also those yet to call it, so
// that the group stays in step for the next.
func (e *Engine) failEverywhere(op *operation, g *Group, err *protocol.Error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.announce(op, g, err)
	op.fail(err)
	e.retire(op)
}

// announce tells the other nodes of a failure, unless the operation already has an outcome. It wants mu held.
func (e *Engine) announce(op *operation, g *Group, err *protocol.Error) {
	if op.ended || op.err != nil {
		return
	}
	for _, node := range g.nodes {
		if node != e.roster.Self {
			e.tell(node, notice{Failed: &failure{g.ID(), op.number, err}})
		}
	}
}

func (e *Engine) recordFailure(f failure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	op := e.ledger(f.Group).operation(f.Number)
	op.fail(f.Error)
	e.retire(op)
}

func (e *Engine) arrivals(group, number uint64) (callers []int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for caller, made := range e.ledger(group).made {
		if made > number {
			callers = append(callers, caller)
		}
	}
	return callers
}

// TimeOut ends a rank's latest call in a group, which it has now waited for so long.
func (e *Engine) TimeOut(g *Group, caller int, waited time.Duration) {
	e.mu.Lock()
	op := g.ledger.operations[g.ledger.made[caller]-1]
	var call *Call
	if op != nil {
		call = op.calls[caller]
	}
	e.mu.Unlock()
	if call != nil {
		e.timeOut(op, call, waited)
	}
}

func (e *Engine) timeOut(op *operation, call *Call, waited time.Duration) {
	g := call.Group
	e.mu.Lock()
	handled := op.overdue || op.ended
	op.overdue = true
	e.queries++
	replyTo := mesh.Tag{Context: queryContext, Sequence: e.queries}
	e.mu.Unlock()
	if handled {
		return
	}
	for _, node := range g.nodes {
		e.tell(node, notice{Query: &query{g.ID(), op.number, replyTo}})
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryPatience)
	defer cancel()
	defer e.mesh.Forget(replyTo.Context, replyTo.Sequence)
	arrived, silent := map[int]bool{}, map[int]bool{}
	var silentNames []string
	for _, node := range g.nodes {
		var callers []int
		if reply, err := e.mesh.Take(ctx, node, replyTo); err != nil || json.Unmarshal(reply, &callers) != nil {
			silent[node], silentNames = true, append(silentNames, e.roster.Nodes[node].Name)
		}
		for _, caller := range callers {
			arrived[caller] = true
		}
	}
	var absent []int
	for rank, member := range g.members {
		if !arrived[member] && !silent[e.roster.Ranks[member].Node] {
			absent = append(absent, rank)
		}
	}
	why := ""
	if len(absent) > 0 {
		why += fmt.Sprintf("; %s never arrived", e.name(g, absent...))
	}
	if len(silent) > 0 {
		why += "; there is no answer from node " + words.List(silentNames)
	}
	if why == "" {
		why = "; all ranks had arrived, and the data was still on its way"
	}
	e.failEverywhere(op, g, protocol.Errorf(protocol.Timeout, "%s timed out after %s%s", call.Signature, waited, why))
}
