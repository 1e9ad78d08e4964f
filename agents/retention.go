//go:build linux

package agents

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
)

const sweepInterval = time.Hour

// boundCache begins when the server has said what the node needs, and looks again whenever that changes.
func (a *agent) boundCache(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-a.needsChanged:
	}
	for swept := (time.Time{}); ctx.Err() == nil; a.needsChanged.Wait(ctx, sweepInterval) {
		now := time.Now()
		err := a.cache.Trim(now)
		if now.Sub(swept) >= sweepInterval {
			swept, err = now, errors.Join(err, a.cache.Sweep(now))
		}
		if err != nil {
			a.Log.Warn("cleaning the node's cache", "error", err)
		}
	}
}

func (a *agent) useCache(first wire.Assignment) {
	if first.Spec.Bundle == "" {
		return
	}
	if err := a.cache.Use(first.Origin, first.Spec.Bundle); err != nil {
		a.Log.Warn("noting a job's code", "job", first.Job, "error", err)
	}
}

// unless calls act if no assignment of the node's passes the test, and lets none arrive meanwhile.
func (a *agent) unless(needs func(wire.Assignment) bool, act func()) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.supervisors {
		if assignments, _ := s.wanted(); slices.ContainsFunc(assignments, needs) {
			return false
		}
	}
	act()
	return true
}
