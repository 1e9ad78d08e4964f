package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// While agents are being upgraded, the hosts fall into cohorts by their data-plane protocol. An attempt lies within one.

func areMixed(hosts []*host) bool {
	return slices.ContainsFunc(hosts, func(h *host) bool { return h.DataPlane != hosts[0].DataPlane })
}

// cohorts returns the names of the hosts that the job may use, by their protocol.
func (q *request) cohorts() map[string][]string {
	names, seen := map[string][]string{}, map[*host]bool{}
	for _, w := range q.roles {
		for _, option := range w.options {
			if h := option.host; !seen[h] {
				names[h.DataPlane], seen[h] = append(names[h.DataPlane], h.Name), true
			}
		}
	}
	return names
}

// byCohort returns the job's view of each cohort: first where most of its former nodes are, then the largest.
func (q *request) byCohort() (views []*request) {
	cohorts, former := q.cohorts(), map[string]int{}
	for protocol, names := range cohorts {
		for _, name := range names {
			if slices.ContainsFunc(q.roles, func(w want) bool { _, had := w.nodeRanks[name]; return had }) {
				former[protocol]++
			}
		}
	}
	for _, protocol := range slices.SortedFunc(maps.Keys(cohorts), func(a, b string) int {
		return cmp.Or(former[b]-former[a], len(cohorts[b])-len(cohorts[a]), cmp.Compare(b, a))
	}) {
		views = append(views, q.within(protocol))
	}
	return views
}

func (q *request) within(protocol string) *request {
	view := *q
	view.mixed, view.roles = false, slices.Clone(q.roles)
	for r, w := range view.roles {
		view.roles[r].options = slices.DeleteFunc(slices.Clone(w.options), func(option part) bool { return option.host.DataPlane != protocol })
	}
	return &view
}

// fitInOneCohort is fit for mixed hosts.
func (q *request) fitInOneCohort(r room, c cost) (best layout) {
	worst := func(l layout) (highest int64) {
		for _, p := range l.parts() {
			if c != nil {
				highest = max(highest, c(p))
			}
		}
		return highest
	}
	for _, view := range q.byCohort() {
		if chosen := view.fit(r, c); chosen != nil && (best == nil || worst(chosen) < worst(best)) {
			best = chosen
		}
	}
	return best
}

// nearestCohort returns the view in which the job lacks the fewest nodes.
func (q *request) nearestCohort(free room) *request {
	missing := func(view *request) (nodes int) {
		for _, w := range view.roles {
			nodes += max(w.Min-w.within(free), 0)
		}
		return nodes
	}
	views := q.byCohort()
	if len(views) == 0 {
		return q.within("")
	}
	return slices.MinFunc(views, func(a, b *request) int { return missing(a) - missing(b) })
}

// split says how the job's hosts are divided, or returns "".
func (q *request) split() string {
	cohorts := q.cohorts()
	if len(cohorts) < 2 {
		return ""
	}
	var parts []string
	for _, protocol := range slices.Sorted(maps.Keys(cohorts)) {
		parts = append(parts, fmt.Sprintf("%s on %s", protocol, words.List(cohorts[protocol])))
	}
	return "until all agents are upgraded, it can only use nodes with one data-plane protocol: " + strings.Join(parts, ", and ")
}

// outrunsItsSaves reports whether an attempt would start with saves on their way to storage that it could not adopt.
// A node that has some of them sees to that itself, before it replaces its runner.
func (q *request) outrunsItsSaves(chosen layout) (outruns bool) {
	parts := chosen.parts()
	for _, p := range cmp.Or(q.Latest(), &job.Attempt{}).Placements {
		if p.Loss != nil || p.Report.Stage != job.StageFlushing || p.Report.DataPlane == parts[0].host.DataPlane {
			continue
		}
		if slices.ContainsFunc(parts, func(next part) bool { return next.host.Name == p.Node }) {
			return false
		}
		outruns = true
	}
	return outruns
}
