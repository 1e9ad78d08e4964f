package schedule

import (
	"cmp"
	"math"
	"slices"
)

// layout holds each role's parts, in the spec's order of roles.
type layout [][]part

func (l layout) parts() []part { return slices.Concat(l...) }

// cost says how much worse one option is than another. A nil one finds them all alike.
type cost func(part) int64

// fits reports whether every role's minimum has room.
func (q *request) fits(r room) bool {
	return q.eachRoleFits(r) && (len(q.roles) == 1 && !q.mixed || q.fit(r, nil) != nil)
}

func (q *request) eachRoleFits(r room) bool {
	return !slices.ContainsFunc(q.roles, func(w want) bool { return w.within(r) < w.Min })
}

// fit returns a layout of every role's minimum, or nil.
func (q *request) fit(r room, c cost) layout {
	if !q.eachRoleFits(r) {
		return nil
	}
	if q.mixed {
		return q.fitInOneCohort(r, c)
	}
	s := search{roles: q.roles, room: slices.Clone(r), chosen: make(layout, len(q.roles))}
	for i := range q.roles {
		s.choices = append(s.choices, q.choices(&q.roles[i], r, c))
	}
	if !s.place(0, 0) {
		return nil
	}
	return s.chosen
}

// widen takes the roles from their minimum towards their maximum, and returns what it has added.
func (q *request) widen(chosen layout, r room) (added []part) {
	if q.mixed {
		q = q.within(chosen[0][0].host.DataPlane)
	}
	for i, w := range q.roles {
		if w.Min == w.Max {
			continue
		}
		has := hostsOf(chosen[i])
		for _, option := range q.choices(&w, r, nil) {
			if len(chosen[i]) < w.Max && r.has(option) && !has[option.host] && !q.shunned[option.host] {
				r.remove(option)
				chosen[i], added = append(chosen[i], option), append(added, option)
			}
		}
	}
	return added
}

func hostsOf(parts []part) map[*host]bool {
	hosts := make(map[*host]bool, len(parts))
	for _, p := range parts {
		hosts[p.host] = true
	}
	return hosts
}

// choices returns the options that have room, the best first. At equal cost, a restart stays
// on its nodes, where its folder and its saves are. Next come the kind of node that the role
// is meant for, and the fullest, which leaves whole ones free.
func (q *request) choices(w *want, r room, c cost) []part {
	type choice struct {
		cost                   int64
		option, nodeRank, room int
		shunned, apt           bool
	}
	all := make([]choice, 0, w.within(r))
	for i, option := range w.options {
		if !r.has(option) {
			continue
		}
		h := option.host
		next := choice{option: i, nodeRank: math.MaxInt, room: r[h.index], shunned: q.shunned[h], apt: w.meantFor(h.Node)}
		if nodeRank, had := w.nodeRanks[h.Name]; had {
			next.nodeRank = nodeRank
		}
		if c != nil {
			next.cost = c(option)
		}
		all = append(all, next)
	}
	slices.SortFunc(all, func(a, b choice) int {
		return cmp.Or(trueFirst(b.shunned, a.shunned), cmp.Compare(a.cost, b.cost),
			a.nodeRank-b.nodeRank, trueFirst(a.apt, b.apt), a.room-b.room, a.option-b.option)
	})
	best := make([]part, len(all))
	for i, each := range all {
		best[i] = w.options[each.option]
	}
	return best
}

// Packing several roles is NP-hard, so the search gives up after this many dead ends.
// A job of one role meets none.
const deadEndBudget = 2000

// search looks for a layout depth first, one role after another.
type search struct {
	roles           []want
	room            room
	choices, chosen layout
	deadEnds        int
}

// place gives role r the rest of its minimum from its choices after the first
// skip, and then does the same for the later roles.
func (s *search) place(r, skip int) bool {
	if r == len(s.roles) {
		return true
	}
	missing := s.roles[r].Min - len(s.chosen[r])
	if missing == 0 {
		return s.place(r+1, 0)
	}
	type shape struct{ room, slots, cpus, gpus int }
	failed := map[shape]bool{} // a host just like one that led nowhere will too
	for i := skip; i+missing <= len(s.choices[r]) && s.deadEnds < deadEndBudget; i++ {
		option := s.choices[r][i]
		h := option.host
		like := shape{s.room[h.index], h.Slots, h.CPUs, len(h.GPUs)}
		if failed[like] || !s.room.has(option) {
			continue
		}
		s.room.remove(option)
		s.chosen[r] = append(s.chosen[r], option)
		if s.place(r, i+1) {
			return true
		}
		s.room.add(option)
		s.chosen[r] = s.chosen[r][:len(s.chosen[r])-1]
		failed[like] = true
		s.deadEnds++
	}
	return false
}
