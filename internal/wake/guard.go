package wake

import (
	"context"
	"sync"
)

// Guard is a mutex whose holder can wait for what it guards to change.
type Guard struct {
	sync.Mutex
	changed chan struct{}
}

// Change runs alter with the lock held, and wakes all who wait.
func (g *Guard) Change(alter func()) {
	g.Lock()
	defer g.Unlock()
	alter()
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// Await calls ready with the lock held, until it returns true.
func (g *Guard) Await(ctx context.Context, ready func() bool) error {
	for {
		g.Lock()
		if ready() {
			g.Unlock()
			return nil
		}
		if g.changed == nil {
			g.changed = make(chan struct{})
		}
		changed := g.changed
		g.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
