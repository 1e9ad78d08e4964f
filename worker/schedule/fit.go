package schedule

import (
	"cmp"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// layout holds each role's hosts, in the spec's order of roles and by node rank.
type layout [][]*host

// Packing several roles is NP-hard, so the search gives up after this many dead ends.
// A job of one role meets none.
const deadEndBudget = 2000

// search looks for a layout depth first, one role after another.
type search struct {
	spec     job.Spec
	room     map[*host]int
	choices  layout // each role's candidates, the best first
	chosen   layout
	deadEnds int
}

// fit returns a layout within the given measure of room, or nil.
func fit(j job.Job, hosts []*host, room func(*host) int) layout {
	roles := j.Spec.Roles
	s := search{spec: j.Spec, room: make(map[*host]int, len(hosts)), chosen: make(layout, len(roles))}
	for _, h := range hosts {
		s.room[h] = room(h)
	}
	for _, role := range roles {
		candidates := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !h.fits(j.Spec, role, s.room[h]) })
		if len(candidates) < role.Nodes.Min {
			return nil
		}
		slices.SortFunc(candidates, s.preference(role, nodeRanks(j.Latest(), role)))
		s.choices = append(s.choices, candidates)
	}
	if !s.place(0, 0) {
		return nil
	}
	for r, role := range roles {
		s.widen(r)
		before := nodeRanks(j.Latest(), role)
		slices.SortFunc(s.chosen[r], func(a, b *host) int {
			return cmp.Or(byNodeRank(before, a, b), cmp.Compare(a.Name, b.Name))
		})
	}
	return s.chosen
}

// preference keeps a restart on its nodes, where its folder is. Then it takes the
// kind of node that the role is meant for, and the fullest, which leaves whole ones free.
func (s *search) preference(role job.Role, before map[string]int) func(a, b *host) int {
	apt := func(h *host) bool {
		d, _ := h.demand(s.spec, role)
		return d.gpusPerRank > 0 || len(h.GPUs) == 0 && shunsGPUs(s.spec, role)
	}
	return func(a, b *host) int {
		return cmp.Or(
			byNodeRank(before, a, b),
			trueFirst(apt(a), apt(b)),
			cmp.Compare(s.room[a], s.room[b]),
			cmp.Compare(a.Name, b.Name),
		)
	}
}

func nodeRanks(attempt *job.Attempt, role job.Role) map[string]int {
	ranks := map[string]int{}
	if attempt == nil {
		return ranks
	}
	for _, placement := range attempt.Placements {
		for _, share := range placement.Shares {
			if share.Role == role.Name {
				ranks[placement.Node] = share.NodeRank
			}
		}
	}
	return ranks
}

func byNodeRank(before map[string]int, a, b *host) int {
	rankA, hadA := before[a.Name]
	rankB, hadB := before[b.Name]
	return cmp.Or(trueFirst(hadA, hadB), cmp.Compare(rankA, rankB))
}

// place gives role r the rest of its minimum from its candidates after the first
// skip, and then does the same for the later roles.
func (s *search) place(r, skip int) bool {
	if r == len(s.spec.Roles) {
		return true
	}
	role := s.spec.Roles[r]
	missing := role.Nodes.Min - len(s.chosen[r])
	if missing == 0 {
		return s.place(r+1, 0)
	}
	type shape struct{ room, slots, cpus, gpus int }
	failed := map[shape]bool{} // a host just like one that led nowhere will too
	for i := skip; i+missing <= len(s.choices[r]) && s.deadEnds < deadEndBudget; i++ {
		h := s.choices[r][i]
		like := shape{s.room[h], h.Slots, h.CPUs, len(h.GPUs)}
		if failed[like] || !s.add(r, h) {
			continue
		}
		if s.place(r, i+1) {
			return true
		}
		s.room[h], s.chosen[r] = like.room, s.chosen[r][:len(s.chosen[r])-1]
		failed[like] = true
		s.deadEnds++
	}
	return false
}

// widen takes a role from its minimum towards its maximum, with the room that is left.
func (s *search) widen(r int) {
	for _, h := range s.choices[r] {
		if len(s.chosen[r]) < s.spec.Roles[r].Nodes.Max && !slices.Contains(s.chosen[r], h) {
			s.add(r, h)
		}
	}
}

func (s *search) add(r int, h *host) bool {
	d, _ := h.demand(s.spec, s.spec.Roles[r])
	if d.slots > s.room[h] {
		return false
	}
	s.room[h] -= d.slots
	s.chosen[r] = append(s.chosen[r], h)
	return true
}
