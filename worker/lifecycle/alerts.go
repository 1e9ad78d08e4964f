package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stacks"
)

// How long a hung attempt waits for the stacks of a node that the server does not hear.
const stacksPatience = 10 * time.Second

// alert flags a stall or a straggler, or clears one.
func alert(j job.Job, attempt *job.Attempt) bool {
	pace, before := attempt.Pace(), attempt.Alerts
	if pace == nil {
		return false
	}
	alerts, timeout := &attempt.Alerts, time.Duration(j.Spec.HangTimeout)
	hung := timeout > 0 && pace.Quiet >= timeout
	switch {
	case !hung && pace.Quiet <= pace.StallsAfter():
		*alerts = job.Alerts{Stalls: alerts.Stalls, Straggler: straggler(attempt)}
	case !alerts.Stalled || hung && !alerts.Hung: // a hang gets stacks of its own, taken before any rank is stopped
		*alerts = job.Alerts{Stalls: alerts.Stalls + 1, Stalled: true, Hung: hung}
	case alerts.Stall == "":
		if all, whole := stacksOf(attempt); whole || hung && pace.Quiet > timeout+stacksPatience {
			alerts.Stall = describeStall(pace, all)
		}
	}
	return *alerts != before
}

func stacksOf(attempt *job.Attempt) (all []job.Stack, whole bool) {
	whole = true
	for _, p := range attempt.Placements {
		if p.Report.StacksOf == attempt.Alerts.Stalls {
			all = append(all, p.Report.Stacks...)
		} else {
			whole = false
		}
	}
	return all, whole
}

func describeStall(pace *job.Progress, all []job.Stack) string {
	if odd, found := culpritAmong(all); found {
		return fmt.Sprintf("%s; rank %s on %s %s", pace.Lull(), odd.RankID, odd.Node, stacks.Where(odd))
	}
	return pace.Lull() + "; no rank stands out"
}

func culpritAmong(all []job.Stack) (job.Stack, bool) {
	if len(all) == 1 {
		return all[0], true
	}
	return stacks.Odd(all)
}

// hang returns the failure of an attempt that is past its time-out, once its stacks are in.
func hang(attempt *job.Attempt) *job.Failure {
	if !attempt.Alerts.Hung || attempt.Alerts.Stall == "" {
		return nil
	}
	pace := attempt.Pace()
	all, _ := stacksOf(attempt)
	failure := &job.Failure{Kind: job.FailureHang, Message: attempt.Alerts.Stall, Stacks: all, At: attempt.StartedAt.Add(pace.Elapsed - pace.Quiet)}
	if odd, found := culpritAmong(all); found {
		failure.Role, failure.Rank, failure.Node = odd.Role, &odd.Rank, odd.Node
		failure.Message, failure.Traceback = pace.Lull()+"; it "+stacks.Where(odd), stacks.Text(odd)
	}
	return failure
}

// waiter is a rank with the share of its time that it has waited for others.
type waiter struct {
	job.RankID
	node  string
	share float64
}

// straggler looks for a rank that waits far less than most of its role. One that is flagged stays so for longer.
func straggler(attempt *job.Attempt) *job.Straggler {
	const flaggedAt, clearedAt = 0.35, 0.15
	roles := map[string][]waiter{}
	for _, p := range attempt.Placements {
		for i, share := range p.Report.Progress.Waiting {
			if r := p.Report.Ranks[i]; share != job.Unmeasured {
				roles[r.Role] = append(roles[r.Role], waiter{job.RankID{Role: r.Role, Rank: r.Rank}, p.Node, share})
			}
		}
	}
	flagged, found, widest := attempt.Alerts.Straggler, (*job.Straggler)(nil), flaggedAt
	for _, waiters := range roles {
		slices.SortFunc(waiters, func(a, b waiter) int { return cmp.Or(cmp.Compare(a.share, b.share), a.Rank-b.Rank) })
		least, most := waiters[0], waiters[len(waiters)/2].share
		if slices.ContainsFunc(waiters, func(w waiter) bool { return flagged != nil && w.RankID == flagged.RankID && most-w.share > clearedAt }) {
			return flagged
		}
		if most-least.share > widest {
			widest, found = most-least.share, &job.Straggler{RankID: least.RankID, Node: least.node, Message: fmt.Sprintf(
				"the others keep waiting for rank %s on %s: they wait %.0f%% of the time, and it %.0f%%", least.RankID, least.node, 100*most, 100*least.share)}
		}
	}
	return found
}
