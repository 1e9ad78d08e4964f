//go:build linux

package tensor

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const registrarNode = 0

// claim asks for a hold on a tensor for each of some ranks.
type claim struct {
	Name    string
	Ranks   []int
	Timeout float64
	// Layout is that of the tensor to create, or to compare. Without it, the claim waits for the name.
	Layout  *layout
	Placed  bool // its partition was asked for, and so must match too
	Fills   bool
	Purpose string
}

type grant struct {
	Layout   layout
	Unfilled bool
}

type hold struct {
	Tensor int64
	Rank   int
}

// entry is a live tensor.
type entry struct {
	layout
	holds  map[int]int // by rank
	filler string      // who has yet to fill it
}

// registrar decides which tensors exist, one change at a time.
type registrar struct {
	service *Service
	watch   func() // starts to hear of ranks' ends, which takes a connection to every node
	base    int64  // of IDs; random, so that a handle from another attempt finds nothing

	mu       sync.Mutex // guards the rest
	count    int64
	entries  map[int64]*entry
	names    map[string]*entry
	departed map[int]bool
	changed  chan struct{}
}

func newRegistrar(s *Service, departures roster.Departures) *registrar {
	r := &registrar{
		service: s, base: rand.Int64N(1 << 52),
		entries: map[int64]*entry{}, names: map[string]*entry{}, departed: map[int]bool{}, changed: make(chan struct{}),
	}
	r.watch = sync.OnceFunc(func() {
		departures(func(d roster.Departure) { s.office.Go(func() { r.depart(d.Rank) }) })
	})
	return r
}

func (r *registrar) depart(rank int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.departed[rank] = true
	for _, e := range r.entries {
		r.setHolds(e, rank, 0)
	}
	r.announce()
}

func (r *registrar) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *registrar) obey(o order) (result any, err error) {
	r.watch()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case o.Claim != nil:
		result, err = r.grant(*o.Claim)
	case o.Filled != nil && r.entries[*o.Filled] != nil:
		r.entries[*o.Filled].filler = ""
	case o.Delete != nil && r.entries[*o.Delete] != nil:
		r.drop(r.entries[*o.Delete])
	case o.Release != nil && r.entries[o.Release.Tensor] != nil:
		e := r.entries[o.Release.Tensor]
		r.setHolds(e, o.Release.Rank, e.holds[o.Release.Rank]-1)
	}
	r.announce()
	return result, err
}

func (r *registrar) setHolds(e *entry, rank, count int) {
	if e.holds[rank] = count; count <= 0 {
		delete(e.holds, rank)
	}
	if len(e.holds) == 0 && (!e.Persistent || e.filler != "") {
		r.drop(e)
	}
}

func (r *registrar) drop(e *entry) {
	delete(r.entries, e.ID)
	delete(r.names, e.Name)
	_, _ = askAll[any](r.service, order{Free: &e.ID}) // a lost node holds nothing
}

func (r *registrar) grant(c claim) (grant, error) {
	e, err := r.await(c)
	switch {
	case err != nil:
	case e == nil:
		e, err = r.create(c)
	case c.Layout != nil:
		err = r.reopen(e, c)
	}
	if err != nil {
		return grant{}, err
	}
	for _, rank := range c.Ranks {
		e.holds[rank]++
	}
	for _, rank := range c.Ranks {
		if r.departed[rank] {
			r.setHolds(e, rank, 0)
		}
	}
	return grant{e.layout, e.filler != ""}, nil
}

// await returns the claim's tensor once that is filled, or nil if it is to be created. It lets go of mu meanwhile.
func (r *registrar) await(c claim) (*entry, error) {
	timeout := protocol.Duration(c.Timeout)
	overdue := time.After(timeout)
	for {
		e, changed := r.names[c.Name], r.changed
		if e == nil && c.Layout != nil || e != nil && e.filler == "" {
			return e, nil
		}
		why := "nobody has created it"
		if e != nil {
			why = "the role " + e.filler + " is still filling it"
		} else if len(r.departed)+len(c.Ranks) == len(r.service.roster.Ranks) && len(r.departed) > 0 {
			return nil, protocol.Errorf(protocol.PeerLost, "there is no tensor %s, and all other ranks have ended", c.Name)
		}
		var err error
		r.mu.Unlock()
		select {
		case <-changed:
		case <-overdue:
			err = protocol.Errorf(protocol.Timeout, "waiting for the tensor %s timed out after %s; %s", c.Name, timeout, why)
		case <-r.service.office.Context().Done():
			err = context.Cause(r.service.office.Context())
		}
		if r.mu.Lock(); err != nil {
			return nil, err
		}
	}
}

func (r *registrar) create(c claim) (*entry, error) {
	s := r.service
	r.count++
	e := &entry{layout: *c.Layout, holds: map[int]int{}}
	e.ID, e.Name = r.base+r.count, cmp.Or(c.Name, fmt.Sprint(c.Purpose, unnamedMark, r.count))
	if c.Fills {
		e.filler = s.roster.Ranks[c.Ranks[0]].Role
	}
	rooms, err := askAll[room](s, order{Measure: &struct{}{}})
	if err == nil {
		err = checkRoom(e.layout, rooms, s.roster.Nodes)
	}
	if err != nil {
		return nil, err
	}
	if _, err := askAll[any](s, order{Install: &e.layout}); err != nil {
		r.drop(e)
		return nil, err
	}
	r.entries[e.ID], r.names[e.Name] = e, e
	return e, nil
}

func (r *registrar) reopen(e *entry, c claim) (err error) {
	switch wanted := *c.Layout; {
	case wanted.Type != e.Type || !slices.Equal(wanted.Shape, e.Shape):
		return protocol.Errorf(protocol.Mismatch, "the tensor %s is %s, not %s", e.Name, e.Array, wanted.Array)
	case c.Placed && !slices.Equal(wanted.Bounds, e.Bounds):
		return protocol.Errorf(protocol.Mismatch, "the tensor %s is partitioned at %v, not %v", e.Name, e.Bounds, wanted.Bounds)
	case wanted.Persistent && !e.Persistent:
		e.Persistent = true
		_, err = askAll[any](r.service, order{Install: &e.layout})
	}
	return err
}
