// Package schedule decides which waiting jobs start, and where. It does no I/O.
//
// A job starts whole or not at all. Jobs are taken by priority, then age, and one
// that has to wait keeps later ones off the nodes that it could use, so none starves.
// A job too large for the cluster holds nobody up.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Decision is the next attempt of a job, or else the reason why it waits.
type Decision struct {
	Job     job.Job
	Attempt *job.Attempt
	Reason  string
	// Interruption asks a placed job to save and make way.
	Interruption *job.Failure
}

// Plan decides about every waiting job, in the order in which they were considered.
func Plan(waiting, _ []job.Job, nodes []node.Node, _ time.Time) []Decision {
	all := usableHosts(nodes)
	decisions := make([]Decision, 0, len(waiting))
	for _, j := range slices.SortedStableFunc(slices.Values(waiting), queueOrder) {
		decisions = append(decisions, decide(j, allowed(all, j.Spec.On), nodes))
	}
	return decisions
}

// queueOrder puts a restarting job first: a failure does not cost it its slots.
func queueOrder(a, b job.Job) int {
	return cmp.Or(
		trueFirst(a.State == job.Running, b.State == job.Running),
		cmp.Compare(b.Spec.Priority, a.Spec.Priority),
		a.CreatedAt.Compare(b.CreatedAt),
	)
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

func decide(j job.Job, hosts []*host, nodes []node.Node) Decision {
	if chosen := fit(j, hosts, (*host).available); chosen != nil {
		return Decision{Job: j, Attempt: take(j, chosen)}
	}
	if fit(j, hosts, (*host).capacity) == nil {
		return Decision{Job: j, Reason: shortage(j.Spec, hosts) + tooLarge(j.Spec, hosts, nodes)}
	}
	reason := shortage(j.Spec, hosts)
	if ahead := blocker(fit(j, hosts, (*host).unused)); ahead != "" {
		reason = fmt.Sprintf("waits behind job %s, which is ahead of it in the queue", ahead)
	}
	for _, h := range hosts {
		if h.keptFor == "" && h.suitsAnyRole(j.Spec) {
			h.keptFor = j.ID
		}
	}
	return Decision{Job: j, Reason: reason}
}

// blocker names a job for which one of the chosen hosts is kept.
func blocker(chosen layout) string {
	for _, h := range slices.Concat(chosen...) {
		if h.keptFor != "" {
			return h.keptFor
		}
	}
	return ""
}

// take numbers the ranks, and takes their slots and GPUs from the chosen hosts.
func take(j job.Job, chosen layout) *job.Attempt {
	attempt := &job.Attempt{Phase: job.PhasePreparing, Worlds: map[string]job.World{}}
	if previous := j.Latest(); previous != nil {
		attempt.Number = previous.Number + 1
	}
	index := map[*host]int{}
	for r, role := range j.Spec.Roles {
		world := job.World{Nodes: len(chosen[r]), MasterAddr: chosen[r][0].Address}
		for nodeRank, h := range chosen[r] {
			if _, seen := index[h]; !seen {
				index[h] = len(attempt.Placements)
				attempt.Placements = append(attempt.Placements, job.Placement{Node: h.Name})
			}
			d, _ := h.demand(j.Spec, role)
			placement := &attempt.Placements[index[h]]
			placement.Slots += d.slots
			placement.Shares = append(placement.Shares, job.Share{
				Role: role.Name, NodeRank: nodeRank, FirstRank: world.Size, Ranks: d.ranks, GPUs: h.take(d),
			})
			world.Size += d.ranks
		}
		attempt.Worlds[role.Name] = world
	}
	return attempt
}
