package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankyard/rankyard/internal/job"
)

const (
	// An attempt gets some work done before it is interrupted to grow.
	growAfter = 10 * time.Second
	// Nodes often come together, and one resize should take them all.
	settleFor = 3 * time.Second
)

// grow gives elastic jobs the nodes that nobody else wants. It comes after the queue.
func (p *planner) grow() {
	// Those that are between attempts go first, or another would be interrupted for the same nodes.
	for _, t := range p.tenants {
		if t.exempt && t.comesBack() {
			p.promise(t, p.next(t))
		}
	}
	for _, t := range slices.Backward(p.tenants) {
		if t.exempt || !t.belowMax() || t.Latest().Phase != job.PhaseRunning || p.now.Sub(t.since) < growAfter {
			continue
		}
		if next := p.next(t); t.outgrownBy(next) {
			p.promise(t, next)
			p.interrupt(t, job.Failure{Kind: job.FailureResized, Message: t.growth(next)})
		}
	}
}

// comesBack reports whether an attempt that is ending may be followed by another.
func (t *tenant) comesBack() bool {
	latest := t.Latest()
	finished := latest.Phase == job.PhaseStopping && latest.Failure == nil && latest.Interruption == nil
	return latest.Phase != job.PhaseEnded && !finished && !t.dismissed()
}

func (t *tenant) nodes(role job.Role) int { return t.Latest().Worlds[role.Name].Nodes }

func (t *tenant) belowMax() bool {
	return t.restartable && slices.ContainsFunc(t.Spec.Roles, func(role job.Role) bool { return t.nodes(role) < role.Nodes.Max })
}

// next foresees the layout that the job would get if its attempt ended now, or returns nil.
func (p *planner) next(t *tenant) layout {
	q, own := p.request(t.Job), hostsOf(t.held)
	for r := range q.roles {
		q.roles[r].options = slices.DeleteFunc(q.roles[r].options, func(option part) bool {
			return !t.exempt && !own[option.host] && p.now.Sub(option.host.ConnectedAt) < settleFor
		})
	}
	r := p.measure(func(h *host) int { return h.free })
	r.add(t.held...)
	chosen := q.fit(r, nil) // at the front of the queue, its minimum comes before all that is kept
	if chosen != nil {
		r = p.measure((*host).unwanted)
		r.add(t.held...)
		r.remove(chosen.parts()...)
		q.widen(chosen, r)
	}
	return chosen
}

// promise keeps what the layout needs beyond what the job has.
func (p *planner) promise(t *tenant, next layout) {
	more := make(room, len(p.hosts))
	more.add(next.parts()...)
	more.remove(t.held...)
	for _, h := range p.hosts {
		h.kept += max(more[h.index], 0)
	}
}

// outgrownBy reports whether some role would be larger, and none smaller.
func (t *tenant) outgrownBy(next layout) (larger bool) {
	for r, parts := range next {
		before := t.nodes(t.Spec.Roles[r])
		if len(parts) < before {
			return false
		}
		larger = larger || len(parts) > before
	}
	return larger
}

func (t *tenant) growth(next layout) string {
	var changes []string
	for r, role := range t.Spec.Roles {
		change := fmt.Sprintf("from %d to %d nodes", t.nodes(role), len(next[r]))
		if len(next) > 1 {
			change = "role " + role.Name + " " + change
		}
		if len(next[r]) > t.nodes(role) {
			changes = append(changes, change)
		}
	}
	return "growing " + strings.Join(changes, " and ")
}
