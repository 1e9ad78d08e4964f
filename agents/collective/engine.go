// Package collective runs a node's part of barriers, reductions and exchanges.
//
// A group's calls are numbered in the order in which each rank makes them. When all
// of the node's members have made call n, the nodes first agree that everyone means
// the same, which also does all the work of a small call. A large one then goes
// through in segments, several at a time, so memory does not depend on its size.
// Numbers are always combined in the same order: by rank within a node, then by node.
package collective

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Engine serves the ranks of one attempt on one node.
type Engine struct {
	roster roster.Roster
	mesh   *mesh.Mesh

	mu        sync.Mutex // guards the rest, and all that groups and operations mark as guarded
	ledgers   map[uint64]*ledger
	gone      map[int]departure // by rank
	lost      map[int]error     // by node
	watched   map[int]bool      // nodes that tell us of their ranks' ends
	watchers  map[int]bool      // nodes that we tell
	listeners []func(roster.Departure)
	queries   uint64
	pairs     pairs
}

// New returns an engine, and makes it the mesh's handler for collectives.
func New(r roster.Roster, m *mesh.Mesh) *Engine {
	e := &Engine{
		roster: r, mesh: m, ledgers: map[uint64]*ledger{}, gone: map[int]departure{}, lost: map[int]error{},
		watched: map[int]bool{}, watchers: map[int]bool{}, pairs: newPairs(),
	}
	m.Handle(mesh.Collectives, e)
	return e
}

// Call is one rank's part in an operation.
type Call struct {
	Signature
	Group   *Group
	Caller  int // its index in the roster
	In, Out Buffer
	Splits  []uint64 // as in protocol.Collective
	Tag     int64
	Timeout time.Duration
}

// operation is call number n of a group, on this node.
type operation struct {
	ledger *ledger
	number uint64
	done   chan struct{} // closed when the calls' buffers are no longer in use

	// Guarded by the engine's mu.
	calls   map[int]*Call // by caller
	err     *protocol.Error
	abort   context.CancelCauseFunc // set while it runs
	ended   bool
	overdue bool
}

// Run makes a call and returns its number in the group. Any error is a *protocol.Error.
// Ending ctx gives the call up, for the whole group.
func (e *Engine) Run(ctx context.Context, call *Call) (uint64, error) { return e.Begin(ctx, call)() }

// Begin is the half of Run that does not wait: it gives the call its place in the
// group's order. The function that it returns is the other half, and must be called.
func (e *Engine) Begin(ctx context.Context, call *Call) (finish func() (uint64, error)) {
	err := call.checkShape()
	if _, member := call.Group.rankOf[call.Caller]; !member {
		err = protocol.Errorf(protocol.Invalid, "%s is not a member of this group", e.roster.Describe(call.Caller))
	}
	if err != nil {
		return func() (uint64, error) { return 0, err }
	}
	if call.Operation == protocol.Send || call.Operation == protocol.Receive {
		return func() (uint64, error) { return 0, orNil(e.pair(ctx, call)) }
	}
	op, running := e.arrive(call)
	return func() (uint64, error) {
		// With no other node and nothing to copy, the last to arrive has nothing to wait for.
		if running == nil || len(call.Group.nodes) > 1 || !call.small() {
			defer time.AfterFunc(call.Timeout, func() { e.timeOut(op, call, call.Timeout) }).Stop()
			defer context.AfterFunc(ctx, func() { e.failEverywhere(op, call.Group, e.abandonment(call)) })()
		}
		if running != nil {
			e.finish(op, call.Group, e.execute(running, op, call.Group))
		}
		<-op.done
		return op.number, orNil(op.err)
	}
}

func orNil(err *protocol.Error) error {
	if err == nil {
		return nil
	}
	return err
}

// arrive enters a call, and returns a context to run the operation in if it was the last one missing.
func (e *Engine) arrive(call *Call) (op *operation, running context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	g := call.Group
	op = g.ledger.operation(g.ledger.made[call.Caller])
	g.ledger.made[call.Caller]++
	op.calls[call.Caller] = call
	if doom := e.doom(g, op.number); doom != nil {
		e.condemn(op, doom)
	}
	if !op.ended && len(op.calls) == len(g.local) {
		running, op.abort = context.WithCancelCause(context.Background())
	}
	e.retire(op)
	return op, running
}

// fail wants mu held. A running operation ends when its work has stopped.
func (op *operation) fail(err *protocol.Error) {
	if op.ended || op.err != nil {
		return
	}
	if op.err = err; op.abort != nil {
		op.abort(err)
	} else {
		op.ended = true
		close(op.done)
	}
}

func (e *Engine) finish(op *operation, g *Group, outcome error) {
	err, agreed := errors.AsType[*protocol.Error](outcome)
	if outcome != nil && !agreed { // only this node knows
		err = e.explain(outcome)
		e.failEverywhere(op, g, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if outcome == nil {
		op.err = nil // the news of a failure came too late to matter
	} else {
		op.err = cmp.Or(op.err, err)
	}
	op.abort(nil)
	op.ended = true
	close(op.done)
	e.retire(op)
}

// retire forgets an operation that has ended and that no local rank has yet to hear of. It wants mu held.
func (e *Engine) retire(op *operation) {
	if !op.ended || op.ledger.group == nil || !e.allPast(op.ledger.group, op.number) {
		return
	}
	delete(op.ledger.operations, op.number)
	if op.err != nil {
		e.mesh.Forget(op.ledger.id, op.number)
	}
}

func (e *Engine) allPast(g *Group, number uint64) bool {
	for _, rank := range g.local {
		caller := g.members[rank]
		if _, gone := e.gone[caller]; !gone && g.ledger.made[caller] <= number {
			return false
		}
	}
	return true
}
