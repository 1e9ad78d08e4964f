package schedule

import (
	"cmp"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// start is a job that has been given its minimum.
type start struct {
	*request
	chosen   layout
	widened  bool
	decision *Decision
}

// admit takes the job's minimum if it can start now, and fills a gap only if it has to.
func (p *planner) admit(q *request) layout {
	chosen := q.fit(p.measure(q.available), func(option part) int64 { return lack(option, option.host.unwanted()) })
	occupy(chosen.parts())
	if chosen != nil && keepsTurn(q.Job) { // it has overtaken jobs that may yet preempt it
		t := &tenant{Job: q.Job, restartable: q.restartable, since: p.now, core: chosen.parts(), exempt: true}
		p.tenants = slices.Insert(p.tenants, 0, t)
	}
	return chosen
}

func occupy(parts []part) {
	for _, p := range parts {
		p.host.free -= p.slots
	}
}

// widensBefore reports whether the range goes before the next job's minimum. It does not
// if that job is ahead of it, or would only make it shrink again.
func (s *start) widensBefore(next *job.Job) bool {
	if keepsTurn(next) {
		return false
	}
	return s.Spec.Priority > next.Spec.Priority || !s.restartable && precedence(s.Job, next) < 0
}

func (p *planner) widen(s *start) {
	s.widened = true
	occupy(s.widen(s.chosen, p.measure((*host).unwanted)))
}

// attempt numbers the ranks, and gives them their GPUs.
func (s *start) attempt() *job.Attempt {
	attempt := &job.Attempt{Phase: job.PhasePreparing, Worlds: map[string]job.World{}}
	if previous := s.Latest(); previous != nil {
		attempt.Number = previous.Number + 1
	}
	index := map[*host]int{}
	for r, role := range s.Spec.Roles {
		hosts := byNodeRank(s.chosen[r], s.roles[r].nodeRanks)
		world := job.World{Nodes: len(hosts), MasterAddr: hosts[0].Address}
		for nodeRank, h := range hosts {
			if _, seen := index[h]; !seen {
				index[h] = len(attempt.Placements)
				attempt.Placements = append(attempt.Placements, job.Placement{Node: h.Name})
			}
			d, _ := s.roles[r].on(h.Node)
			placement := &attempt.Placements[index[h]]
			placement.Slots += d.slots
			share := job.Share{Role: role.Name, NodeRank: nodeRank, FirstRank: world.Size, Ranks: d.ranks, GPUs: h.takeGPUs(d)}
			if s.Spec.Launcher {
				share = forLauncher(share)
			}
			placement.Shares = append(placement.Shares, share)
			world.Size += share.Ranks
		}
		attempt.Worlds[role.Name] = world
	}
	return attempt
}

// forLauncher gives one rank the room of all, for a worker on each GPU.
func forLauncher(share job.Share) job.Share {
	share.Ranks, share.Workers = 1, share.Ranks
	if gpus := job.GPUs(share); len(gpus) > 0 {
		share.GPUs, share.Workers = [][]string{gpus}, len(gpus)
	}
	return share
}

// byNodeRank puts new hosts in the places of those that are gone, so that the others keep their ranks.
func byNodeRank(chosen []part, before map[string]int) []*host {
	places := make([]*host, len(before)+len(chosen))
	var spares []*host
	for _, p := range chosen {
		if nodeRank, had := before[p.host.Name]; had {
			places[nodeRank] = p.host
		} else {
			spares = append(spares, p.host)
		}
	}
	slices.SortFunc(spares, func(a, b *host) int { return cmp.Compare(a.Name, b.Name) })
	for _, spare := range spares {
		places[slices.Index(places, nil)] = spare
	}
	return slices.DeleteFunc(places, func(h *host) bool { return h == nil })
}
