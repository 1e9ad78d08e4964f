// Package lifecycle decides what becomes of a job, given what its nodes have
// reported: when its ranks may go, when they must stop, whose fault that was, and
// whether to try again. It does no I/O.
package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// Next returns the job after its next step, or false if it has none to take now.
// The job that is passed in stays as it was.
func Next(j job.Job) (job.Job, bool) {
	if j.State.Ended() {
		return j, false
	}
	j.Attempts = slices.Clone(j.Attempts)
	attempt := j.Latest()
	var changed bool
	switch {
	case attempt == nil || attempt.Phase == job.PhaseEnded:
		changed = conclude(&j)
	case attempt.Phase == job.PhaseStopping:
		changed = end(j, attempt)
	case attempt.Phase == job.PhasePreparing:
		changed = stop(j, attempt) || start(attempt)
	default:
		changed = markRunning(&j, attempt) || stop(j, attempt)
	}
	return j, changed
}

// WantsAttempt reports whether the job is waiting to be placed.
func WantsAttempt(j job.Job) bool {
	attempt := j.Latest()
	if j.State.Ended() || attempt != nil && attempt.Phase != job.PhaseEnded {
		return false
	}
	state, _ := verdict(j)
	return !state.Ended()
}

// start lets the ranks go once every node has prepared.
func start(attempt *job.Attempt) bool {
	worlds := maps.Clone(attempt.Worlds)
	for _, placement := range attempt.Placements {
		if placement.Report.Stage != job.StagePrepared {
			return false
		}
		for role, port := range placement.Report.StorePorts {
			world := worlds[role]
			world.MasterPort = port
			worlds[role] = world
		}
	}
	attempt.Phase, attempt.Worlds = job.PhaseRunning, worlds
	return true
}

func markRunning(j *job.Job, attempt *job.Attempt) bool {
	if j.State == job.Running || !everyRank(attempt, func(job.Rank) bool { return true }) {
		return false
	}
	j.State, j.Reason = job.Running, ""
	return true
}

// stop ends an attempt that was cancelled, has failed or has finished. A cancelled
// one is given no failure: ranks that crash as their peers stop are not at fault.
func stop(j job.Job, attempt *job.Attempt) bool {
	if j.CancelledBy == "" {
		attempt.Failure = firstFailure(attempt)
		if attempt.Failure == nil && !succeeded(attempt) {
			return false
		}
	}
	attempt.Phase = job.PhaseStopping
	return true
}

// end closes an attempt when no process is left on any node that can be heard.
// By then every exit is known, so the blame is settled anew.
func end(j job.Job, attempt *job.Attempt) bool {
	for _, placement := range attempt.Placements {
		if placement.Loss == nil && placement.Report.Stage != job.StageEnded {
			return false
		}
	}
	if attempt.Failure != nil || j.CancelledBy == "" && !succeeded(attempt) {
		attempt.Failure = cmp.Or(firstFailure(attempt), attempt.Failure, &job.Failure{
			Kind: job.FailureRunnerLost, Node: attempt.Placements[0].Node, At: attempt.StartedAt,
			Message: "how some ranks ended was not recorded",
		})
	}
	attempt.Phase = job.PhaseEnded
	return true
}

// conclude gives the job its final state, but not before its whole log can be read.
func conclude(j *job.Job) bool {
	state, reason := verdict(*j)
	if !state.Ended() {
		return false
	}
	for _, attempt := range j.Attempts {
		if slices.ContainsFunc(attempt.Placements, func(p job.Placement) bool { return p.Loss == nil && !p.LogsStored }) {
			return false
		}
	}
	j.State, j.Reason = state, reason
	return true
}

// verdict is the restart policy, for a job with no attempt under way.
func verdict(j job.Job) (job.State, string) {
	attempt := j.Latest()
	switch {
	case attempt != nil && succeeded(attempt):
		return job.Succeeded, "every rank exited with code 0"
	case j.CancelledBy != "":
		return job.Cancelled, "cancelled by " + j.CancelledBy
	case attempt == nil || mayRestart(j, attempt):
		return job.Queued, ""
	case attempt.Number > 0:
		return job.Failed, fmt.Sprintf("%s (after %s)", attempt.Failure, words.Count(attempt.Number, "restart"))
	default:
		return job.Failed, attempt.Failure.String()
	}
}

// mayRestart refuses where another attempt could only fail in the same way.
func mayRestart(j job.Job, attempt *job.Attempt) bool {
	kind := attempt.Failure.Kind
	return attempt.Number < j.Spec.MaxRestarts && kind != job.FailureStart && kind != job.FailureStore
}

func succeeded(attempt *job.Attempt) bool {
	return everyRank(attempt, func(rank job.Rank) bool { return rank.Exit.Succeeded() })
}

// everyRank reports whether all of the attempt's ranks have started, and pass the test.
func everyRank(attempt *job.Attempt, test func(job.Rank) bool) bool {
	missing := 0
	for _, placement := range attempt.Placements {
		for _, share := range placement.Shares {
			missing += share.Ranks
		}
		for _, rank := range placement.Report.Ranks {
			if test(rank) {
				missing--
			}
		}
	}
	return missing == 0
}
