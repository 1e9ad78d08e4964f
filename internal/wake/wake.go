// Package wake lets one goroutine tell another to look again.
package wake

import (
	"context"
	"time"
)

// Signal is received from by one goroutine. Raising it many times before that wakes it once.
type Signal chan struct{}

// New returns a signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when the signal is raised or the time has passed, or false when ctx ends.
func (s Signal) Wait(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(longest):
	}
	return ctx.Err() == nil
}

// Sleep returns when the time has passed, or false when ctx ends.
func Sleep(ctx context.Context, duration time.Duration) bool { return Signal(nil).Wait(ctx, duration) }
