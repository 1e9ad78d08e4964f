// Package schedule decides which waiting jobs start and where, and which placed jobs
// make way. It does no I/O, and remembers nothing from one plan to the next.
//
// A job starts whole or not at all. Jobs are taken by priority, then age, and one that
// has to wait keeps the slots that it needs, so none starves. docs/scheduling.md has the rules.
package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Decision is one of three things that can become of a job.
type Decision struct {
	Job          job.Job
	Attempt      *job.Attempt // a waiting job starts
	Reason       string       // a waiting job waits
	Interruption *job.Failure // a placed job is to save and make way
}

// planner is the state of one call of Plan.
type planner struct {
	now           time.Time
	nodes         []node.Node
	hosts         []*host
	mixed         bool      // the hosts are of several cohorts
	tenants       []*tenant // the first to make way comes first
	interruptions []Decision
}

// Plan decides about every waiting job, in the order in which they were considered, and
// then lists the interruptions. Placed jobs are those whose latest attempt has not ended.
func Plan(waiting, placed []job.Job, nodes []node.Node, now time.Time) []Decision {
	p := planner{now: now, nodes: nodes, hosts: usableHosts(nodes)}
	p.mixed = areMixed(p.hosts)
	p.lodge(placed)
	decisions := p.serve(slices.SortedStableFunc(slices.Values(waiting), queueOrder))
	p.grow()
	return append(decisions, p.interruptions...)
}

// serve gives each job its minimum or a reason. Ranges widen as late as they must.
func (p *planner) serve(queue []job.Job) []Decision {
	decisions := make([]Decision, len(queue))
	var starts []*start
	for i := range queue {
		q := p.request(&queue[i])
		for _, s := range starts {
			if !s.widened && s.widensBefore(q.Job) {
				p.widen(s)
			}
		}
		decisions[i].Job = queue[i]
		if chosen := p.admit(q); chosen != nil {
			starts = append(starts, &start{request: q, chosen: chosen, decision: &decisions[i]})
		} else {
			decisions[i].Reason = p.wait(q)
		}
	}
	for _, s := range starts {
		if !s.widened {
			p.widen(s)
		}
		if s.outrunsItsSaves(s.chosen) {
			s.decision.Reason = "waits for its saves to reach storage, before it moves to nodes with another data-plane protocol"
		} else {
			s.decision.Attempt = s.attempt()
		}
	}
	return decisions
}

// interrupt asks a tenant to make way, unless it is ending already, or has been asked as urgently.
func (p *planner) interrupt(t *tenant, why job.Failure) {
	if t.exempt && (t.asked == nil || urgency(*t.asked) >= urgency(why)) {
		return
	}
	why.At = p.now
	t.exempt, t.asked = true, &why
	p.interruptions = slices.DeleteFunc(p.interruptions, func(d Decision) bool { return d.Job.ID == t.ID })
	p.interruptions = append(p.interruptions, Decision{Job: *t.Job, Interruption: &why})
}

func urgency(why job.Failure) int {
	switch {
	case why.Kind == job.FailurePreempted:
		return 3
	case why.For != "":
		return 2
	case why.Kind == job.FailureDrained:
		return 1
	default:
		return 0
	}
}

func queueOrder(a, b job.Job) int {
	return cmp.Or(trueFirst(keepsTurn(&a), keepsTurn(&b)), precedence(&a, &b))
}

// keepsTurn reports whether the job has only just left its slots, and not to a preemptor.
func keepsTurn(j *job.Job) bool {
	if j.State != job.Running {
		return false
	}
	why := cmp.Or(j.Latest().Interruption, j.Latest().Failure)
	return why == nil || why.Kind != job.FailurePreempted
}

// precedence is a strict order, and no job preempts one before it, so preemptions form no cycle.
func precedence(a, b *job.Job) int {
	if a.Spec.Priority != b.Spec.Priority {
		return cmp.Compare(b.Spec.Priority, a.Spec.Priority)
	}
	if byAge := a.CreatedAt.Compare(b.CreatedAt); byAge != 0 {
		return byAge
	}
	return cmp.Compare(a.ID, b.ID)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
