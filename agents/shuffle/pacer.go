//go:build linux

package shuffle

import (
	"context"
	"sync"
	"time"
)

// pacer holds a node's work on a round to a rate, until it is hurried.
type pacer struct {
	rate    float64 // bytes a second
	hurried chan struct{}
	hurry   func()

	mu   sync.Mutex // guards next
	next time.Time  // when the work so far is paid for
}

func newPacer(rate int64) *pacer {
	p := &pacer{rate: float64(rate), hurried: make(chan struct{})}
	p.hurry = sync.OnceFunc(func() { close(p.hurried) })
	return p
}

func (p *pacer) throttled() bool {
	select {
	case <-p.hurried:
		return false
	default:
		return true
	}
}

// pay waits for the turn of so many bytes.
func (p *pacer) pay(ctx context.Context, bytes int) error {
	if p.throttled() {
		p.mu.Lock()
		if earliest := time.Now().Add(-100 * time.Millisecond); p.next.IsZero() {
			p.next = time.Now()
		} else if p.next.Before(earliest) { // a pause earns no burst
			p.next = earliest
		}
		p.next = p.next.Add(time.Duration(float64(bytes) / p.rate * float64(time.Second)))
		wait := time.Until(p.next)
		p.mu.Unlock()
		select {
		case <-time.After(wait):
		case <-p.hurried:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
