//go:build linux

package runner

import (
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/pystack"
)

// hurry is for after a failure. A rank that has caught SIGTERM keeps its grace period, to save
// in, unless it is waiting in a collective: that can never end, and its handler may never run.
func (a *attempt) hurry() {
	if a.hurrying {
		return
	}
	a.hurrying = true
	for _, r := range a.ranks {
		go func() {
			if r.awaitBlocked() {
				a.post(func() {
					if !r.gone.Load() {
						r.killed = true
						_ = syscall.Kill(-r.pid, syscall.SIGKILL) // unreaped, so the id is still its own
					}
				})
			}
		}()
	}
}

// awaitBlocked reports false once the rank has gone by itself.
func (r *rank) awaitBlocked() bool {
	const interval, waitsAfter, spinsAfter = 50 * time.Millisecond, 4, 10
	var before pystack.Glance
	for waits, spins := 0, 0; waits < waitsAfter && spins < spinsAfter; {
		if time.Sleep(interval); r.gone.Load() {
			return false
		}
		now, _ := r.python.Glance()
		if waits++; !now.Waiting {
			waits = 0
		}
		// NCCL's calls return at once. The rank then spins in whatever needs their result.
		if spins++; !r.hasGPU || !now.Running || now.At != before.At {
			spins = 0
		}
		before = now
	}
	return true
}
