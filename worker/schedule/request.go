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
	restricted  []*host // those that it could use, if they were not
	shunned     map[*host]bool
}

// want is a role's view of the hosts.
type want struct {
	appetite
	job.NodeRange
	options   []part         // what it would take of each host that it may use
	nodeRanks map[string]int // in the latest attempt
}

func (p *planner) request(j *job.Job) *request {
	q := &request{Job: j, restartable: j.Restartable(), since: j.CreatedAt, shunned: map[*host]bool{}}
	if latest := j.Latest(); latest != nil && latest.EndedAt != nil {
		q.since = *latest.EndedAt
	}
	for _, role := range j.Spec.Roles {
		q.roles = append(q.roles, want{appetiteOf(j.Spec, role), role.Nodes, make([]part, 0, len(p.hosts)), nodeRanks(j.Latest(), role)})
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
	return q
}

func (q *request) consider(h *host) {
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

func nodeRanks(attempt *job.Attempt, role job.Role) map[string]int {
	if attempt == nil {
		return nil
	}
	ranks := map[string]int{}
	for _, placement := range attempt.Placements {
		for _, share := range placement.Shares {
			if share.Role == role.Name {
				ranks[placement.Node] = share.NodeRank
			}
		}
	}
	return ranks
}
