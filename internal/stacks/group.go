// Package stacks compares and describes the stacks of a job's ranks.
package stacks

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// Group is the ranks of one role that are at the same place.
type Group struct {
	Ranks []job.RankID
	Nodes []string
	Stack job.Stack // the first rank's
	Odd   bool
	blame blame
}

// Grouped puts together the ranks of a role whose main threads are at the same
// place. Odd groups come first, the likeliest at fault leading, then the smaller.
func Grouped(all []job.Stack) []Group {
	var groups []Group
	places := map[string]int{}
	for _, s := range slices.SortedFunc(slices.Values(all), func(a, b job.Stack) int { return compareRanks(a.RankID, b.RankID) }) {
		key := place(s)
		if _, seen := places[key]; !seen {
			places[key] = len(groups)
			groups = append(groups, Group{Stack: s})
		}
		g := &groups[places[key]]
		g.Ranks = append(g.Ranks, s.RankID)
		// A rank that wakes for a moment during a wait is no different from those asleep in it.
		g.Stack.Waiting = g.Stack.Waiting || s.Waiting
		if !slices.Contains(g.Nodes, s.Node) {
			g.Nodes = append(g.Nodes, s.Node)
		}
	}
	judge(groups)
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.blame, a.blame), cmp.Compare(len(a.Ranks), len(b.Ranks)))
	})
	return groups
}

// Odd returns the rank most likely at fault, if any stands out.
func Odd(all []job.Stack) (job.Stack, bool) {
	if groups := Grouped(all); len(groups) > 0 && groups[0].Odd {
		return groups[0].Stack, true
	}
	return job.Stack{}, false
}

// place is equal for the stacks of one group. It omits folders, which differ between nodes.
func place(s job.Stack) string {
	key := fmt.Appendf(nil, "%q %t %q", s.Role, s.Stopped, s.Error)
	for _, f := range mainFrames(s) {
		key = fmt.Appendf(key, " %s:%d:%s", path.Base(f.File), f.Line, f.Function)
	}
	return string(key)
}

func mainFrames(s job.Stack) []job.Frame {
	if len(s.Threads) == 0 {
		return nil
	}
	return s.Threads[0].Frames
}

func compareRanks(a, b job.RankID) int {
	return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Rank, b.Rank))
}
