package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const maxNameBytes = 128

// worker is a rank that serves calls. Its methods want the router's mu held, and accept nil.
type worker struct {
	endpoint *Endpoint
	group    *collective.Group
	calls    uint64      // that it has made
	answered wake.Signal // one of them has ended
}

func (w *worker) server() *Endpoint {
	if w == nil {
		return nil
	}
	return w.endpoint
}

func (w *worker) countCall() {
	if w != nil {
		w.calls++
	}
}

func (w *worker) poke() {
	if w != nil {
		w.answered.Raise()
	}
}

// Join makes the endpoint its rank's server, and returns all workers once all have joined.
func (e *Endpoint) Join(ctx context.Context, join protocol.Join) ([]protocol.Worker, error) {
	r := e.router
	if len(join.Name) == 0 || len(join.Name) > maxNameBytes || bytes.IndexByte([]byte(join.Name), 0) >= 0 {
		return nil, protocol.Errorf(protocol.Invalid, "a worker's name is text of 1 to %d bytes, not %q", maxNameBytes, join.Name)
	}
	group, err := r.engine.Open("remote calls", join.Members)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	joined := r.workers[e.rank] != nil
	if !joined {
		r.workers[e.rank] = &worker{endpoint: e, group: group, answered: wake.New()}
	}
	r.mu.Unlock()
	if joined {
		return nil, protocol.Errorf(protocol.Invalid, "%s is a worker already", r.roster.Describe(e.rank))
	}
	own, names := make(collective.Bytes, maxNameBytes), make(collective.Bytes, maxNameBytes*group.Size())
	copy(own, join.Name)
	_, err = r.engine.Run(ctx, &collective.Call{
		Signature: collective.Signature{Operation: protocol.AllGather, Label: "init_rpc", ItemBytes: 1, Bytes: maxNameBytes},
		Group:     group, Caller: e.rank, In: own, Out: names, Timeout: protocol.Duration(join.Timeout),
	})
	var workers []protocol.Worker
	if err == nil {
		workers, err = r.list(join.Members, names)
	}
	if err != nil {
		e.resign()
	}
	return workers, err
}

func (e *Endpoint) resign() {
	e.router.mu.Lock()
	defer e.router.mu.Unlock()
	if e.router.workers[e.rank].server() == e {
		delete(e.router.workers, e.rank)
	}
}

func (r *Router) list(members []int, names []byte) ([]protocol.Worker, error) {
	var workers []protocol.Worker
	holders := map[string]int{}
	for padded := range slices.Chunk(names, maxNameBytes) {
		name, index := string(bytes.TrimRight(padded, "\x00")), members[len(workers)]
		if other, taken := holders[name]; taken {
			return nil, protocol.Errorf(protocol.Invalid, "workers' names must be unique, but %s and %s are both named %q",
				r.roster.Describe(other), r.roster.Describe(index), name)
		}
		holders[name] = index
		worker := protocol.Worker{Name: name, Index: index, IP: "127.0.0.1"}
		if address, err := netip.ParseAddrPort(r.roster.Nodes[r.roster.Ranks[index].Node].Address); err == nil {
			worker.IP, worker.Port = address.Addr().String(), int(address.Port())
		}
		workers = append(workers, worker)
	}
	return workers, nil
}

// Leave returns when all workers have asked to leave and no call is in flight.
//
// In each round, every worker waits until it has no call of its own outstanding,
// and they add up how many they have ever made. If two rounds give the same sum,
// nobody called between them, so there was a moment with none in flight.
func (e *Endpoint) Leave(ctx context.Context, timeout time.Duration) error {
	r, deadline := e.router, time.Now().Add(timeout)
	r.mu.Lock()
	w := r.workers[e.rank]
	r.mu.Unlock()
	if w.server() != e {
		return protocol.Errorf(protocol.Invalid, "only the process that joined can shut down")
	}
	defer e.resign()
	for previous, first := uint64(0), true; ; first = false {
		calls, err := e.awaitQuiet(ctx, w, deadline)
		if err != nil {
			return err
		}
		total := collective.Bytes(protocol.AppendWords(nil, calls))
		if _, err := r.engine.Run(ctx, &collective.Call{
			Signature: collective.Signature{Operation: protocol.AllReduce, Label: "shutdown", Type: "uint64", ItemBytes: 8, Bytes: 8},
			Group:     w.group, Caller: e.rank, In: total, Out: total, Timeout: time.Until(deadline).Round(time.Millisecond),
		}); err != nil {
			return err
		}
		sum := binary.LittleEndian.Uint64(total)
		if !first && sum == previous {
			return nil
		}
		previous = sum
	}
}

func (e *Endpoint) awaitQuiet(ctx context.Context, w *worker, deadline time.Time) (calls uint64, err error) {
	r := e.router
	for {
		callee := -1
		r.mu.Lock()
		for _, other := range r.endpoints {
			for _, asked := range other.asked {
				if other.rank == e.rank {
					callee = asked
				}
				break
			}
		}
		calls = w.calls
		r.mu.Unlock()
		switch {
		case callee < 0:
			return calls, nil
		case time.Now().After(deadline) || !w.answered.Wait(ctx, time.Until(deadline)):
			return 0, protocol.Errorf(protocol.Timeout, "shutdown timed out: a call to %s is still running", r.roster.Describe(callee))
		}
	}
}
