//go:build linux

package runner

import (
	"strings"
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
	const interval = 50 * time.Millisecond
	var before pystack.Glance
	for blocked := time.Duration(0); ; blocked += interval {
		if time.Sleep(interval); r.gone.Load() {
			return false
		}
		now, _ := r.python.Glance()
		patience, seemsBlocked := r.patienceWith(before, now)
		if before = now; !seemsBlocked {
			blocked = -interval
		} else if blocked >= patience {
			return true
		}
	}
}

func (r *rank) patienceWith(before, now pystack.Glance) (patience time.Duration, seemsBlocked bool) {
	switch {
	case now.Waiting && strings.Contains(now.At.File, "/rankyard/_"):
		return 3 * time.Second, true // the SDK raises PeerLost, unless the peer has merely fallen silent
	case now.Waiting:
		return 150 * time.Millisecond, true
	default: // NCCL's calls return at once. The rank then spins in whatever needs their result.
		return 450 * time.Millisecond, r.hasGPU && now.Running && now.At == before.At
	}
}
