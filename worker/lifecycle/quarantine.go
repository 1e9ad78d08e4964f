package lifecycle

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/words"
)

const strikesToQuarantine, strikesLast = 3, 24 * time.Hour

// No mistake in a script causes these.
var brokenMachine = regexp.MustCompile(`(?i)\bECC\b|\bXid\b|uncorrectable|fallen off the bus|NVLink|unspecified launch failure|` +
	`CUDA unknown error|CUDA driver initialization failed|busy or unavailable|Input/output error|SIGBUS|SIGILL`)

// Judge returns the nodes whose strikes or restriction change with the end of a job's latest attempt.
// A node is quarantined for failures of different jobs, one after the other, with no success between.
func Judge(j job.Job, nodes []node.Node, now time.Time) (changed []node.Node) {
	attempt := j.Latest()
	placed, quarantined := map[string]bool{}, 0
	for _, p := range attempt.Placements {
		placed[p.Node] = true
	}
	for _, n := range nodes {
		if n.Restriction != nil && n.Restriction.Kind == node.Quarantined {
			quarantined++
		}
	}
	for _, n := range nodes {
		// Jobs that were there together fail together, of one incident.
		known := func(s node.Strike) bool {
			return s.Job == j.ID || s.At.After(attempt.StartedAt) || s.Program != "" && s.Program == suspectedProgram(j)
		}
		n.Strikes = slices.DeleteFunc(slices.Clone(n.Strikes), func(s node.Strike) bool { return now.Sub(s.At) > strikesLast })
		switch {
		case !placed[n.Name] || j.Spec.Builtin || n.Restriction != nil:
		case succeeded(attempt) && len(n.Strikes) > 0:
			n.Strikes = nil
			changed = append(changed, n)
		case pointsAt(attempt, n.Name) && !slices.ContainsFunc(n.Strikes, known):
			n.Strikes = append(n.Strikes, node.Strike{Job: j.ID, Program: suspectedProgram(j), Message: attempt.Failure.Message, At: now})
			// If it seems to be most of the nodes, it is more likely the jobs.
			if len(n.Strikes) >= strikesToQuarantine && 2*(quarantined+1) <= len(nodes) {
				n.Restriction = &node.Restriction{Kind: node.Quarantined, Reason: describeStrikes(n.Strikes), At: now}
			}
			changed = append(changed, n)
		}
	}
	return changed
}

// pointsAt reports whether an attempt's failure is more likely a node's fault than its script's.
func pointsAt(attempt *job.Attempt, name string) bool {
	switch f := attempt.Failure; {
	case f == nil || f.Node != name:
		return false
	case f.Kind == job.FailureNodeLost || f.Kind == job.FailureRunnerLost || brokenMachine.MatchString(f.Message):
		return true
	case f.Kind == job.FailureUnreachable:
		return len(attempt.Placements) > 2 // of two, it could be either
	case f.Kind == job.FailureSignal || f.Kind == job.FailureHang:
		elsewhereToo := slices.ContainsFunc(suspectsIn(attempt), func(s suspect) bool { return s.weight == cause && s.failure.Node != name })
		return len(attempt.Placements) > 1 && *f.Rank > 0 && !elsewhereToo // the first rank does work that no other does
	default:
		return false
	}
}

// suspectedProgram names the script, if a bug in it would look like this failure: each run of it would then fail alike.
func suspectedProgram(j job.Job) string {
	if f := j.Latest().Failure; f.Kind != job.FailureSignal && f.Kind != job.FailureHang || brokenMachine.MatchString(f.Message) {
		return ""
	}
	return j.Owner + "/" + j.Spec.DefaultName()
}

func describeStrikes(strikes []node.Strike) string {
	jobs := make([]string, len(strikes))
	for i, s := range strikes {
		jobs[i] = s.Job
	}
	return fmt.Sprintf("jobs %s failed on it in a row; the last: %s", words.List(jobs), strikes[len(strikes)-1].Message)
}
