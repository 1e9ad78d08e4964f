package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/words"
)

// obstacle says why a job waits that the cluster is large enough for.
func (p *planner) obstacle(q *request) string {
	free := p.measure(func(h *host) int { return h.free })
	for _, need := range q.fit(free, nil).parts() {
		if h := need.host; q.available(h) < h.free {
			return fmt.Sprintf("waits behind job %s, which is ahead of it in the queue", h.keptFor)
		}
	}
	return annotate(q.shortage(free), q.restrictions())
}

// tooLarge explains that waiting for other jobs to end will not help.
func (p *planner) tooLarge(q *request) string {
	notes, on := q.restrictions(), q.Spec.On
	for _, name := range on {
		if !slices.ContainsFunc(p.nodes, func(n node.Node) bool { return n.Name == name }) {
			notes = append(notes, "no node is named "+name)
		}
	}
	ready, largest := 0, 0
	for _, h := range p.hosts {
		if (len(on) == 0 || slices.Contains(on, h.Name)) && (h.Restriction == nil || q.Spec.Builtin) {
			ready, largest = ready+1, max(largest, h.Slots)
		}
	}
	size := "the cluster has " + words.Count(ready, "node") + " ready"
	if len(on) > 0 {
		size += " among " + words.List(on)
	}
	if ready > 0 {
		size += ", the largest with " + words.Count(largest, "slot")
	}
	return annotate(q.shortage(p.measure(func(h *host) int { return h.free })), append(notes, size))
}

func annotate(reason string, notes []string) string {
	if len(notes) == 0 {
		return reason
	}
	return reason + " (" + strings.Join(notes, "; ") + ")"
}

// restrictions says what keeps the job off some nodes: "box2 is cordoned".
func (q *request) restrictions() (notes []string) {
	if q.isBound() {
		names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(q.Inherited.Nodes))...))))
		notes = append(notes, "it needs its folder on "+words.List(names)+", unless it is resumed with --on")
	}
	if q.mixed && q.split() != "" {
		notes = append(notes, q.split())
	}
	if len(q.intruded) > 0 {
		notes = append(notes, "outside processes hold GPUs on "+words.List(q.intruded))
	}
	for _, kind := range []node.RestrictionKind{node.Cordoned, node.Draining, node.Quarantined} {
		var names []string
		for _, h := range q.restricted {
			if h.Restriction.Kind == kind {
				names = append(names, h.Name)
			}
		}
		if len(names) == 1 {
			notes = append(notes, names[0]+" is "+string(kind))
		} else if len(names) > 1 {
			notes = append(notes, words.List(names)+" are "+string(kind))
		}
	}
	return notes
}

// shortage says what a job lacks: "needs 4 nodes with 8 free slots; 3 have them".
func (q *request) shortage(free room) string {
	if q.Spec.Builtin {
		return "needs " + words.Count(q.roles[0].Min, "node")
	}
	if q.mixed {
		q = q.nearestCohort(free)
	}
	var needs []string
	for r, w := range q.roles {
		need := fmt.Sprintf("needs %s with %s", words.Count(w.Min, "node"), w.slotsWanted())
		if len(q.roles) > 1 {
			need = "role " + q.Spec.Roles[r].Name + " " + need
		}
		switch have := w.within(free); {
		case have >= w.Min:
			needs = append(needs, need)
		case have == 1:
			return need + "; 1 has them"
		default:
			return fmt.Sprintf("%s; %d have them", need, have)
		}
	}
	return strings.Join(needs, " and ") + "; there is room for each, but not for all at once"
}

func (a appetite) slotsWanted() string {
	switch {
	case a.count.Per != "" && a.needsGPUs():
		return "GPUs, all of them free"
	case a.count.Per != "":
		return "all slots free"
	case a.needsGPUs():
		return words.Count(a.count.Exactly**a.gpus, "free GPU")
	default:
		return words.Count(a.count.Exactly, "free slot")
	}
}
