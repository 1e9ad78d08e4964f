package rank

import (
	"context"
	"errors"
	"time"
)

const (
	defaultTimeout = 30 * time.Minute
	// How long after a deadline the runner may take to find out who is missing.
	verdictPatience = 5 * time.Second
)

// seconds returns the time-out to tell the runner.
func seconds(ctx context.Context, otherwise time.Duration) float64 {
	if deadline, set := ctx.Deadline(); set {
		return max(time.Until(deadline), 0).Round(time.Millisecond).Seconds()
	}
	return otherwise.Seconds()
}

func expired(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }

// patience returns how much longer to wait for the runner, once a context has ended.
func patience(ctx context.Context) time.Duration {
	if expired(ctx) {
		return verdictPatience
	}
	return 0
}
