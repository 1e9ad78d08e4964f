package schedule

import (
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
)

// How long a job avoids a node that it has lost or could not reach.
const shunFor = 10 * time.Minute

// request is a job's view of the hosts.
type request struct {
	*job.Job
	restartable bool
	since       time.Time // when it began to wait
	roles       []want
	restricted  []*host  // those that it could use, if they were not
	intruded    []string // the nodes where outside processes hold GPUs that it may want
	shunned     map[*host]bool
	mixed       bool // its hosts may be of several cohorts
}

// want is a role's view of the hosts.
type want struct {
	appetite
	job.NodeRange
	options   []part         // what it would take of each host that it may use
	nodeRanks map[string]int // in the latest attempt, or in the job that it resumes
}

func (p *planner) request(j *job.Job) *request {
	q := &request{Job: j, restartable: j.Restartable(), since: j.CreatedAt, shunned: map[*host]bool{}, mixed: p.mixed}
	if latest := j.Latest(); latest != nil && latest.EndedAt != nil {
		q.since = *latest.EndedAt
	}
	former := j.Inherited.Nodes
	if latest := j.Latest(); latest != nil {
		former = latest.NodesByRole()
	}
	for _, role := range j.Spec.Roles {
		q.roles = append(q.roles, want{appetiteOf(j.Spec, role), role.Nodes, make([]part, 0, len(p.hosts)), nodeRanks(former[role.Name])})
	}
	shunned := j.Shunned()
	for _, h := range p.hosts {
		if len(j.Spec.On) > 0 && !slices.Contains(j.Spec.On, h.Name) {
			continue
		}
		if at, found := shunned[h.Name]; found && p.now.Sub(at) < shunFor && !h.ConnectedAt.After(at) {
			q.shunned[h] = true
		}
		q.consider(h)
	}
	if q.isBound() {
		for r := range q.roles {
			q.roles[r].bind()
		}
	}
	return q
}

// isBound reports whether the job has yet to start from what another left in its folder.
func (q *request) isBound() bool { return q.Inherited.Bound && q.Latest() == nil }

// bind leaves a role no way to start without its former nodes, or its first ones if it is now smaller.
func (w *want) bind() {
	slices.SortStableFunc(w.options, func(a, b part) int { return b.host.free - a.host.free })
	newcomers := w.Min - len(w.nodeRanks)
	w.options = slices.DeleteFunc(w.options, func(option part) bool {
		if nodeRank, had := w.nodeRanks[option.host.Name]; had {
			return nodeRank >= w.Max
		}
		newcomers--
		return newcomers < 0
	})
}

func (q *request) consider(h *host) {
	if len(h.Intruders) > 0 && slices.ContainsFunc(q.roles, func(w want) bool { return !w.shunsGPUs() }) {
		q.intruded = append(q.intruded, h.Name)
	}
	for r := range q.roles {
		w := &q.roles[r]
		d, possible := w.on(h.Node)
		if !possible || d.slots > h.Slots {
			continue
		}
		if h.Restriction != nil && !w.builtin {
			q.restricted = append(q.restricted, h)
			return
		}
		w.options = append(w.options, part{h, d.slots})
	}
}

// within counts the hosts that have room for the role.
func (w *want) within(r room) (hosts int) {
	for _, option := range w.options {
		if r.has(option) {
			hosts++
		}
	}
	return hosts
}

func nodeRanks(names []string) map[string]int {
	ranks := make(map[string]int, len(names))
	for nodeRank, name := range names {
		ranks[name] = nodeRank
	}
	return ranks
}
