package rank

import (
	"context"
	"sync"
)

// Pending is work that Start has begun.
type Pending struct {
	placed, done chan struct{}
	err          error

	mu    sync.Mutex // guards the rest
	line  line       // that of the first call
	held  *turn      // the place in it
	inner lines      // divides that place among the work's calls
	ended bool
}

type pendingKey struct{}

// Start runs work in the background, and returns as soon as the first call that work
// makes with its context has its place in its group's order. Work keeps that place
// until it returns, so whatever is called or started in the group later comes after
// all of it. Sends, and receives, keep an order of their own for each peer and tag.
// Leave the slices alone until it is done.
//
//	pending := rank.Start(ctx, func(ctx context.Context) error {
//		return rank.AllReduce(ctx, group, gradients, rank.Average)
//	})
func Start(ctx context.Context, work func(ctx context.Context) error) *Pending {
	p := &Pending{placed: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer p.end()
		p.err = work(context.WithValue(ctx, pendingKey{}, p))
	}()
	select {
	case <-p.placed:
	case <-p.done:
	}
	return p
}

// Done is closed when the work has returned.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Wait returns what the work does.
func (p *Pending) Wait() error {
	<-p.done
	return p.err
}

func takeTurn(ctx context.Context, which line) *turn {
	if p, started := ctx.Value(pendingKey{}).(*Pending); started {
		if t := p.share(which); t != nil {
			return t
		}
	}
	return which.group.session.lines.enter(which)
}

// share returns a turn within the work's place, or nil if that is in another line.
func (p *Pending) share(which line) *turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil && !p.ended {
		p.line, p.held = which, which.group.session.lines.enter(which)
		p.inner.last = map[line]<-chan struct{}{which: p.held.ahead}
		close(p.placed)
	}
	if p.ended || which != p.line {
		return nil
	}
	return p.inner.enter(which)
}

func (p *Pending) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended = true; p.held != nil {
		p.held.ahead = p.inner.enter(p.line).ahead
		p.held.end()
	}
	close(p.done)
}
