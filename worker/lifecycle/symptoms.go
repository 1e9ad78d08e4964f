package lifecycle

import (
	"fmt"
	"regexp"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stacks"
)

var timedOut = regexp.MustCompile(`(?i)timed out|timeout`)

// traceBack finds the peer that a rank has lost, when no rank has failed by itself:
// one that left with code 0 while it was still needed, or one that never came.
func traceBack(attempt *job.Attempt, failure *job.Failure) *job.Failure {
	if !failure.Symptom {
		return failure
	}
	victim := job.RankID{Role: failure.Role, Rank: *failure.Rank}
	blame := func(kind job.FailureKind, rank int, node, deed string) *job.Failure {
		return &job.Failure{
			Kind: kind, Role: victim.Role, Rank: &rank, Node: node, At: failure.At, Output: exitOf(attempt, victim.Role, rank).Output,
			Message: fmt.Sprintf("%s; then rank %s failed with %s", deed, victim, failure.Message),
		}
	}
	if left, node, found := firstToLeave(attempt, victim.Role); found {
		return blame(job.FailureExit, left.Rank, node, "exited with code 0 while others still needed it")
	}
	if absent, all := absentees(attempt, victim.Role); len(absent) == 1 && timedOut.MatchString(failure.Message) {
		hang := blame(job.FailureHang, absent[0].Rank, absent[0].Node, "kept the others waiting, and "+stacks.Where(absent[0]))
		hang.Traceback, hang.Stacks = stacks.Text(absent[0]), all
		return hang
	}
	return failure
}

func firstToLeave(attempt *job.Attempt, role string) (left job.Rank, node string, found bool) {
	var earliest time.Time
	for _, p := range attempt.Placements {
		for _, rank := range p.Report.Ranks {
			if rank.Role != role || !rank.Exit.Succeeded() {
				continue
			}
			if at := rank.Exit.At.Add(-p.Report.ClockAhead); !found || at.Before(earliest) {
				left, node, found, earliest = rank, p.Node, true, at
			}
		}
	}
	return left, node, found
}

// absentees returns the role's ranks that were neither waiting nor gone to the end.
func absentees(attempt *job.Attempt, role string) (absent, all []job.Stack) {
	for _, p := range attempt.Placements {
		if p.Report.StacksOf == job.AtSymptom {
			all = append(all, p.Report.Stacks...)
		}
	}
	for _, stack := range all {
		if exit := exitOf(attempt, stack.Role, stack.Rank); stack.Role == role && stack.Error == "" && (stack.Stopped || !stack.Waiting) && !exit.LostPeer() {
			absent = append(absent, stack)
		}
	}
	return absent, all
}
