//go:build linux

package runner

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/pystack"
	"github.com/rankyard/rankyard/internal/wake"
)

const glanceInterval, lingerAtMost = 50 * time.Millisecond, 3 * time.Second

// abort stops the ranks that a failure has left.
func (a *attempt) abort(failed wire.Failed) {
	if failed.Symptom && !a.stopping {
		a.linger(failed.Role)
		return
	}
	a.stop()
	a.hurry(failed.Role)
}

// linger is for when all that is known is that a rank has lost its peer. The cause may be a rank here
// that is stuck, or that has closed its connections and has yet to print why, which SIGTERM would cut short.
func (a *attempt) linger(role string) {
	if a.lingering {
		return
	}
	a.lingering = true
	ranks := a.ranks
	mayBeCause := func(r *rank) bool {
		if r.Role != role || r.gone.Load() {
			return false
		}
		glance, _ := r.python.Glance()
		return !glance.Waiting
	}
	go func() {
		for began := time.Now(); time.Since(began) < lingerAtMost && slices.ContainsFunc(ranks, mayBeCause); {
			if !wake.Sleep(a.live, glanceInterval) {
				return
			}
		}
		stacks := a.stacksOf(ranks, true)
		a.post(func() {
			if !a.stopping {
				a.report.Stacks, a.report.StacksOf, a.changed = stacks, job.AtSymptom, true
				a.abort(wire.Failed{Role: role})
			}
		})
	}()
}

// hurry is for the role that has failed, or for all. A rank that has caught SIGTERM keeps its grace period,
// to save in, unless it is waiting in a collective: that can never end, and its handler may never run.
func (a *attempt) hurry(role string) {
	for _, r := range a.ranks {
		if r.hurried || role != "" && r.Role != role {
			continue
		}
		r.hurried = true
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
	var before pystack.Glance
	for blocked := time.Duration(0); ; blocked += glanceInterval {
		if time.Sleep(glanceInterval); r.gone.Load() {
			return false
		}
		now, _ := r.python.Glance()
		patience, seemsBlocked := r.patienceWith(before, now)
		if before = now; !seemsBlocked {
			blocked = -glanceInterval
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
	default:
		return spinProves, r.spins(before, now)
	}
}
