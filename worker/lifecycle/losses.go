package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// An attempt that has started nothing loses nothing by trying other nodes.
const preparingPatience = 5 * time.Second

// An agent that is there tells of its runner's death itself, which is another failure than the node's loss.
const ownWordPatience = 5 * time.Second

// Loss is a node that an attempt must go on without.
type Loss struct {
	Attempt int
	Failure job.Failure
}

// Losses returns the nodes that a job's attempts have newly lost: those that neither the server
// nor their peers hear, or else one that its peers accuse.
func Losses(j job.Job, h Hearing) (losses []Loss) {
	for i := range j.Attempts {
		attempt := &j.Attempts[i]
		lose := func(name, why string) {
			losses = append(losses, Loss{attempt.Number, job.Failure{Kind: job.FailureNodeLost, Node: name, Message: why, At: h.now}})
		}
		cases, before := hearCases(j, attempt, h), len(losses)
		for _, p := range attempt.Placements {
			switch c := cases[p.Node]; {
			case p.Loss != nil || p.Report.Stage == job.StageEnded && p.LogsStored:
			case attempt.Phase == job.PhaseRunning && p.Report.Stage == job.StageStarted && c.vouchers > 0: // it trains on
			case h.Lost(p.Node):
				lose(p.Node, fmt.Sprintf("the node was not heard from for %s", h.timeout))
			case attempt.Phase == job.PhasePreparing && h.silence(p.Node) > preparingPatience:
				lose(p.Node, fmt.Sprintf("the node was not heard from for %s", preparingPatience))
			}
		}
		if c := convicted(attempt, cases); c != nil && len(losses) == before {
			lose(c.node, c.charge())
		}
	}
	return losses
}

// testimony is what an attempt's other runners say of one node.
type testimony struct {
	node     string
	accusers []string
	vouchers int // they hear it
	watchers int // they are heard by the server, and so could accuse it
	accuses  int // others, itself
	silence  job.Silence
}

func hearCases(j job.Job, attempt *job.Attempt, h Hearing) map[string]*testimony {
	// TCP outlasts a short outage, and a job that cannot restart has nothing to gain by giving up early.
	var patience time.Duration
	if attempt.Phase == job.PhaseRunning && !j.Restartable() && !hasRestarts(j, attempt) {
		patience = h.timeout
	}
	cases := map[string]*testimony{}
	for _, p := range attempt.Placements {
		cases[p.Node] = &testimony{node: p.Node}
	}
	for _, witness := range attempt.Placements {
		for name, silence := range witness.Report.Peers {
			c := cases[name]
			if c == nil || witness.Loss != nil || h.Lost(witness.Node) {
				continue
			}
			if silence.Heard() {
				c.vouchers++
			}
			if !h.hears(witness.Node) {
				continue
			}
			if c.watchers++; silence.Dead && h.hears(name) && silence.For < ownWordPatience {
				continue
			}
			if silence.Dead || silence.For > patience {
				c.accusers, c.silence = append(c.accusers, witness.Node), silence
				cases[witness.Node].accuses++
			}
		}
	}
	return cases
}

// convicted picks one node at a time, so that of two that accuse each other only one goes.
func convicted(attempt *job.Attempt, cases map[string]*testimony) (worst *testimony) {
	for _, p := range attempt.Placements {
		c := cases[p.Node]
		mutual := slices.ContainsFunc(c.accusers, func(accuser string) bool { return slices.Contains(cases[accuser].accusers, c.node) })
		if p.Loss != nil || p.Report.Stage == job.StageEnded || 2*len(c.accusers) <= c.watchers && !mutual {
			continue
		}
		if worst == nil || cmp.Or(len(c.accusers)-len(worst.accusers), c.accuses-worst.accuses) >= 0 {
			worst = c
		}
	}
	return worst
}

func (c *testimony) charge() string {
	if c.silence.Dead {
		return fmt.Sprintf("its runner is gone, as seen from %s", words.List(c.accusers))
	}
	return fmt.Sprintf("%s did not hear it for %s", words.List(c.accusers), c.silence.For)
}
