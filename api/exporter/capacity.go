package exporter

import (
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/store"
)

var (
	jobs        = describe("jobs", "Jobs that have not ended.", "state")
	omittedJobs = describe("omitted_jobs", "Running jobs that have no series of their own, because there are too many.")
	longestWait = describe("queue_longest_wait_seconds", "The longest that a queued job has been waiting for slots.")
	nodes       = describe("nodes", "Nodes.", "state", "restriction")
	slots       = describe("slots", "Slots of the nodes that are ready.", "state")
)

func (s scrape) queue(c store.Census) {
	s.gauge(jobs, float64(c.Queued), string(job.Queued))
	s.gauge(jobs, float64(c.Running), string(job.Running))
	s.gauge(omittedJobs, float64(c.Running-len(c.Jobs)))
	var waited float64
	if c.WaitingSince != nil {
		waited = max(c.Now.Sub(*c.WaitingSince), 0).Seconds()
	}
	s.gauge(longestWait, waited)
}

func (s scrape) nodes(all []node.Node) {
	const unrestricted = "none"
	type class struct {
		state       node.State
		restriction node.RestrictionKind
	}
	counts := map[class]int{}
	var used, free, withheld int
	for _, n := range all {
		c := class{n.State, unrestricted}
		if n.Restriction != nil {
			c.restriction = n.Restriction.Kind
		}
		if counts[c]++; n.State != node.Ready {
			continue
		}
		if used += n.Slots - n.FreeSlots(); n.Restriction == nil {
			free += n.FreeSlots()
		} else {
			withheld += n.FreeSlots()
		}
	}
	for _, state := range []node.State{node.Ready, node.Disconnected, node.Lost} {
		for _, restriction := range []node.RestrictionKind{unrestricted, node.Cordoned, node.Draining, node.Quarantined} {
			s.gauge(nodes, float64(counts[class{state, restriction}]), string(state), string(restriction))
		}
	}
	s.gauge(slots, float64(used), "used")
	s.gauge(slots, float64(free), "free")
	s.gauge(slots, float64(withheld), "withheld")
}
