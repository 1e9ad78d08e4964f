package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// weight orders the evidence; within one weight, the earliest wins.
type weight int

const (
	vanished    weight = iota // a node that its peers no longer hear; they may have failed of that in any way
	cause                     // it failed by itself
	interrupted               // it had raised and was still exiting when it was told to stop
	unheard                   // a node that only the server has lost
	symptom                   // it failed because a peer had gone
)

type suspect struct {
	weight  weight
	failure job.Failure
}

// firstFailure returns the failure that the others followed from, or nil if nothing failed.
//
// The first rank to exit is often not the first to fail: Python closes its sockets
// well before it exits, and the peers that notice may be quicker about it. So a rank
// counts from when it raised, by the first node's clock, and one that only lost its peer comes last.
func firstFailure(attempt *job.Attempt) *job.Failure {
	return cmp.Or(unreachable(attempt), first(suspectsIn(attempt)))
}

func first(suspects []suspect) *job.Failure {
	if !slices.ContainsFunc(suspects, func(s suspect) bool { return s.weight != interrupted }) {
		return nil
	}
	earliest := slices.MinFunc(suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), a.failure.At.Compare(b.failure.At))
	})
	return &earliest.failure
}

func suspectsIn(attempt *job.Attempt) []suspect {
	var suspects []suspect
	for _, placement := range attempt.Placements {
		suspects = append(suspects, suspectsOn(attempt, placement)...)
	}
	return suspects
}

func suspectsOn(attempt *job.Attempt, placement job.Placement) []suspect {
	var suspects []suspect
	if failure := placement.Report.Failure; failure != nil {
		suspects = append(suspects, suspect{cause, *failure})
	}
	for _, rank := range placement.Report.Ranks {
		if weight, suspected := weigh(rank.Exit); suspected {
			suspects = append(suspects, suspect{weight, failureOf(rank)})
		}
	}
	for i := range suspects {
		f := &suspects[i].failure
		f.Node, f.At = placement.Node, f.At.Add(-placement.Report.ClockAhead)
	}
	missesIt := func(witness job.Placement) bool { return !witness.Report.Peers[placement.Node].Heard() }
	switch {
	case placement.Loss == nil:
		return suspects
	case slices.ContainsFunc(attempt.Placements, missesIt):
		return append(suspects, suspect{vanished, *placement.Loss})
	default:
		return append(suspects, suspect{unheard, *placement.Loss})
	}
}

func weigh(exit *job.Exit) (weight, bool) {
	if exit == nil || exit.Code == 0 {
		return 0, false
	}
	switch {
	case !exit.Stopped && exit.LostPeer():
		return symptom, true
	case !exit.Stopped:
		return cause, true
	default:
		return interrupted, exit.Exception != "" && !exit.LostPeer()
	}
}

func failureOf(rank job.Rank) job.Failure {
	exit := rank.Exit
	failure := job.Failure{
		Kind: job.FailureExit, Role: rank.Role, Rank: &rank.Rank, Traceback: exit.Traceback, Output: exit.Output,
		Message: fmt.Sprintf("exited with code %d", exit.Code), At: exit.At, Symptom: exit.LostPeer(),
	}
	if exit.Exception != "" {
		failure.Message, failure.At = exit.Exception, exit.RaisedAt
		if exit.Signal != "" && !exit.Stopped {
			failure.Message += " (then killed by " + exit.Signal + ")"
		}
	} else if exit.Signal != "" {
		failure.Kind, failure.Message = job.FailureSignal, "killed by "+exit.Signal
	}
	if exit.OutOfMemory {
		failure.Kind, failure.Message = job.FailureOOM, "out of memory: "+failure.Message
	}
	return failure
}
