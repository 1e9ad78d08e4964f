package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
)

const (
	// A group delays the next by this much for each call beyond its first. So a lone caller
	// never waits, and a crowd is served in few, large groups.
	paceOfCalls = 4 * time.Millisecond
	// One group that hangs would hold up all others.
	groupPatience = 30 * time.Second
	// For the group under way when the store is closed, which may have the nodes of a server that is stopping.
	closingGrace = 2 * time.Second
)

var errClosed = errors.New("the store has been closed")

// grouped serves calls that come at the same time together, with one transaction for all. Each
// caller waits for that to commit, and sees nothing older than its call, just as if it were alone.
type grouped[In, Out any] struct {
	serve func(context.Context, []In) ([]Out, error) // all or nothing; answers in order, or with nil
	share func(In) float64                           // of a full group; nil if any number fit

	calls  chan groupedCall[In, Out]
	closed <-chan struct{}
}

type groupedCall[In, Out any] struct {
	in     In
	answer func(Out, error)
}

// start serves calls until ctx ends.
func (g *grouped[In, Out]) start(ctx context.Context, running *sync.WaitGroup, serve func(context.Context, []In) ([]Out, error), longestPace time.Duration) {
	g.serve = serve
	g.calls, g.closed = make(chan groupedCall[In, Out]), ctx.Done()
	running.Go(func() {
		for ctx.Err() == nil {
			group, full := g.gather()
			next := time.Now().Add(min(time.Duration(len(group)-1)*paceOfCalls, longestPace))
			if len(group) > 0 {
				g.answer(ctx, group)
			}
			if !full {
				wake.Sleep(ctx, time.Until(next))
			}
		}
	})
}

func (g *grouped[In, Out]) call(ctx context.Context, in In) (none Out, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var out Out
	done := make(chan error, 1)
	select {
	case g.calls <- groupedCall[In, Out]{in, func(answer Out, err error) { out = answer; done <- err }}:
	case <-ctx.Done():
		return none, ctx.Err()
	case <-g.closed:
		return none, errClosed
	}
	select {
	case err := <-done:
		return out, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// gather waits for a call, and adds those that are waiting too.
func (g *grouped[In, Out]) gather() (group []groupedCall[In, Out], full bool) {
	var next groupedCall[In, Out]
	select {
	case next = <-g.calls:
	case <-g.closed:
		return nil, false
	}
	for filled := 0.0; ; {
		if group = append(group, next); g.share != nil {
			filled += g.share(next.in)
		}
		if filled >= 1 {
			return group, true
		}
		select {
		case next = <-g.calls:
		default:
			return group, false
		}
	}
}

func (g *grouped[In, Out]) answer(ctx context.Context, group []groupedCall[In, Out]) {
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), groupPatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closingGrace, cancel) })()
	outs, err := g.serve(limited, column(group, func(call groupedCall[In, Out]) In { return call.in }))
	if err != nil && len(group) > 1 && !Unavailable(err) && limited.Err() == nil && ctx.Err() == nil {
		// What Postgres refuses of one caller must not fail the others.
		g.answer(ctx, group[:len(group)/2])
		g.answer(ctx, group[len(group)/2:])
		return
	}
	if err != nil || outs == nil {
		outs = make([]Out, len(group))
	}
	for i, call := range group {
		call.answer(outs[i], err)
	}
}
