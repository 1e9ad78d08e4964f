package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// tenant is a job that has slots.
type tenant struct {
	*job.Job
	restartable bool
	since       time.Time    // when its attempt started
	exempt      bool         // from interruptions: it is ending already, or has yet to start
	asked       *job.Failure // the interruption that it has yet to obey; a more urgent one may replace it
	held        []part
	// What it would take again after a resize, and the rest. Both are empty once they count as leaving.
	core, surplus []part
}

// lodge makes tenants of the placed jobs, and moves those that it can off draining nodes.
func (p *planner) lodge(placed []job.Job) {
	held, draining := map[string][]part{}, map[string]bool{}
	for _, h := range p.hosts {
		for _, hold := range h.Holds {
			held[hold.Job] = append(held[hold.Job], part{h, hold.Slots})
		}
	}
	for _, n := range p.nodes {
		draining[n.Name] = n.Restriction != nil && n.Restriction.Kind == node.Draining
	}
	for i := range placed {
		j, attempt := &placed[i], placed[i].Latest()
		t := &tenant{Job: j, restartable: j.Restartable(), since: attempt.StartedAt, held: held[j.ID], core: held[j.ID]}
		t.exempt = attempt.Interruption != nil || attempt.Phase == job.PhaseStopping || t.dismissed()
		if attempt.Phase != job.PhaseStopping && !t.dismissed() {
			t.asked = attempt.Interruption
		}
		p.tenants = append(p.tenants, t)
		switch {
		case t.exempt && !t.moving():
			t.leave(true, attempt.Interruption != nil)
		case t.elastic():
			p.divide(t)
		}
		for _, placement := range attempt.Placements {
			if t.restartable && draining[placement.Node] {
				p.interrupt(t, job.Failure{Kind: job.FailureDrained, Message: "moving off " + placement.Node + ", which is being drained"})
			}
		}
	}
	// One that is ending anyway is the cheapest victim.
	slices.SortFunc(p.tenants, func(a, b *tenant) int { return cmp.Or(trueFirst(a.exempt, b.exempt), precedence(b.Job, a.Job)) })
}

func (t *tenant) dismissed() bool { return t.CancelledBy != "" || t.StoppedBy != "" }

// moving reports whether it is being resized or drained, and so will be back at the front of the queue.
func (t *tenant) moving() bool {
	why := t.Latest().Interruption
	return why != nil && why.Kind != job.FailurePreempted && !t.dismissed()
}

func (t *tenant) elastic() bool {
	return t.restartable && slices.ContainsFunc(t.Spec.Roles, func(role job.Role) bool { return role.Nodes.Min < role.Nodes.Max })
}

// divide finds the core as admit will when the job is back, so that a shrink frees what it promised.
func (p *planner) divide(t *tenant) {
	own := make(room, len(p.hosts))
	own.add(t.held...)
	core := p.request(t.Job).fit(own, nil)
	if core == nil {
		return
	}
	t.core = core.parts()
	own.remove(t.core...)
	for _, held := range t.held {
		if rest := own[held.host.index]; rest > 0 {
			t.surplus = append(t.surplus, part{held.host, rest})
		}
	}
}

// leave counts its surplus, or the whole of it, as soon free.
func (t *tenant) leave(whole, yielding bool) {
	gone := t.surplus
	if t.surplus = nil; whole {
		gone, t.core = slices.Concat(gone, t.core), nil
	}
	for _, p := range gone {
		p.host.leaving += p.slots
		p.host.yielding = p.host.yielding || yielding
	}
}

// overtook reports whether it started while the job waited, though it is behind that in the queue.
func (t *tenant) overtook(q *request) bool {
	return !t.since.Before(q.since) && precedence(q.Job, t.Job) < 0
}
