// Package rpc carries remote calls between ranks. It does not look inside them. A
// call is passed on once and never again, so it runs at most once; it ends with its
// reply, or with word that there will be none.
package rpc

import (
	"context"
	"fmt"
	"sync"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Router serves the ranks of one attempt on one node.
type Router struct {
	roster roster.Roster
	mesh   *mesh.Mesh
	engine *collective.Engine

	mu        sync.Mutex // guards the rest, and the endpoints' maps
	count     uint64
	endpoints map[uint64]*Endpoint
	workers   map[int]*worker // by rank, once it has begun to join
	lost      map[int]error   // by node
	flows     flows
}

// New returns a router, and makes it the mesh's handler for calls.
func New(r roster.Roster, m *mesh.Mesh, engine *collective.Engine) *Router {
	router := &Router{
		roster: r, mesh: m, engine: engine,
		endpoints: map[uint64]*Endpoint{}, workers: map[int]*worker{}, lost: map[int]error{}, flows: newFlows(),
	}
	m.Handle(mesh.Calls, router)
	return router
}

// Endpoint is one connection of a rank. Any can call; the one that joined also serves.
type Endpoint struct {
	router  *Router
	id      uint64
	rank    int
	deliver func(protocol.Fragment)

	asked map[uint64]int  // its calls that have no reply yet: the callee, by id
	owed  map[caller]bool // calls to it that it has not answered
}

// caller identifies a call.
type caller struct {
	rank         int
	endpoint, id uint64
}

// Attach adds a connection. deliver may block, which holds back whoever is sending.
func (r *Router) Attach(rank int, deliver func(protocol.Fragment)) *Endpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	e := &Endpoint{router: r, id: r.count, rank: rank, deliver: deliver, asked: map[uint64]int{}, owed: map[caller]bool{}}
	r.endpoints[e.id] = e
	return e
}

// Send passes on a piece of a call or of a reply.
func (e *Endpoint) Send(ctx context.Context, f protocol.Fragment) error {
	r := e.router
	if f.Peer >= len(r.roster.Ranks) || f.Purpose == protocol.Lost {
		return fmt.Errorf("%w: for rank %d", protocol.ErrMalformed, f.Peer)
	}
	node := r.roster.Ranks[f.Peer].Node
	r.mu.Lock()
	if f.Purpose == protocol.Call {
		if f.Endpoint = e.id; f.Offset == 0 {
			e.asked[f.ID] = f.Peer
			r.workers[e.rank].countCall()
		}
	} else if f.Last() {
		delete(e.owed, caller{f.Peer, f.Endpoint, f.ID})
	}
	cause := r.lost[node]
	r.mu.Unlock()
	if cause != nil {
		r.NodeLost(node, cause)
		return nil
	}
	r.forward(ctx, e.rank, f)
	return nil
}

// forward sends a fragment to its Peer, who gets it with the sender in that place.
func (r *Router) forward(ctx context.Context, from int, f protocol.Fragment) {
	to := f.Peer
	f.Peer = from
	if r.roster.Ranks[to].Node == r.roster.Self {
		r.arrive(to, f)
	} else {
		r.sendAway(ctx, to, f)
	}
}

func (r *Router) arrive(to int, f protocol.Fragment) {
	r.mu.Lock()
	target := r.endpoints[f.Endpoint]
	if f.Purpose == protocol.Call {
		if target = r.workers[to].server(); target != nil {
			target.owed[caller{f.Peer, f.Endpoint, f.ID}] = true
		}
	} else if target != nil && f.Last() {
		defer target.settle(f.ID) // only after the delivery, or the end of a shutdown could overtake it
	}
	r.mu.Unlock()
	if target != nil {
		target.deliver(f)
	} else if f.Purpose == protocol.Call && f.Offset == 0 {
		r.refuse(to, caller{f.Peer, f.Endpoint, f.ID})
	}
}

// settle notes that one of the endpoint's calls has ended.
func (e *Endpoint) settle(id uint64) {
	e.router.mu.Lock()
	defer e.router.mu.Unlock()
	delete(e.asked, id)
	e.router.workers[e.rank].poke()
}

// refuse tells a caller that a rank will not answer.
func (r *Router) refuse(rank int, c caller) {
	r.forward(context.Background(), rank, lostFragment(c, r.roster.Describe(rank)+" has ended or shut down without answering the call"))
}

func lostFragment(c caller, why string) protocol.Fragment {
	return protocol.Fragment{Purpose: protocol.Lost, Peer: c.rank, Endpoint: c.endpoint, ID: c.id, Total: uint64(len(why)), Data: []byte(why)}
}

// NodeLost implements mesh.Handler.
func (r *Router) NodeLost(node int, cause error) {
	r.mu.Lock()
	r.lost[node] = cause
	r.flows.announceRoom()
	callees := map[caller]int{}
	for _, e := range r.endpoints {
		for id, callee := range e.asked {
			if r.roster.Ranks[callee].Node == node {
				callees[caller{e.rank, e.id, id}] = callee
			}
		}
	}
	r.mu.Unlock()
	for c, callee := range callees {
		r.forward(context.Background(), callee, lostFragment(c, fmt.Sprintf("%s is lost with its node: %v", r.roster.Describe(callee), cause)))
	}
}

// Close removes the connection, and fails the calls that it had not answered.
func (e *Endpoint) Close() {
	r := e.router
	r.mu.Lock()
	delete(r.endpoints, e.id)
	r.workers[e.rank].poke()
	if r.workers[e.rank].server() == e {
		delete(r.workers, e.rank)
	}
	owed := e.owed
	e.owed = nil
	r.mu.Unlock()
	for c := range owed {
		r.refuse(e.rank, c)
	}
}
