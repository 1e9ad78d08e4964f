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
		changed = markRunning(&j, attempt) || stop(j, attempt) || alert(j, attempt)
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

// stop ends an attempt that was cancelled or interrupted, or has halted, failed or finished.
// A cancelled one is given no failure: ranks that crash as their peers stop are not at fault.
func stop(j job.Job, attempt *job.Attempt) bool {
	var due bool
	switch {
	case j.CancelledBy != "":
		due = !mayYetSave(attempt)
	case halted(attempt):
		attempt.Failure = failureWhileHalting(attempt)
		due = attempt.Failure != nil || saversHaveExited(attempt)
	case attempt.Yielded():
		attempt.Failure = failureWhileHalting(attempt)
		if attempt.Failure == nil && saversHaveExited(attempt) {
			attempt.Failure = attempt.Interruption
		}
		due = attempt.Failure != nil
	default:
		attempt.Failure = cmp.Or(firstFailure(attempt), hang(attempt))
		if attempt.Failure == nil && !finished(attempt) && makesWayUnsaved(attempt) {
			attempt.Failure = attempt.Interruption
		}
		nothingToSave := attempt.StopOrdered && attempt.Phase == job.PhasePreparing
		due = attempt.Failure != nil || finished(attempt) || nothingToSave
	}
	if due {
		attempt.Phase = job.PhaseStopping
	}
	return due
}

// makesWayUnsaved reports whether an interrupted attempt is to get SIGTERM: it has no Checkpoints, or its time is up.
func makesWayUnsaved(attempt *job.Attempt) bool {
	return attempt.Interruption != nil && (len(attempt.SavingRoles()) == 0 || stoppedByRunner(attempt))
}

// end closes an attempt when nothing is left of it on any node that can be heard. One
// that has failed need not have flushed its saves: the next can start meanwhile.
func end(j job.Job, attempt *job.Attempt) bool {
	failure := finalFailure(j, attempt)
	for _, placement := range attempt.Placements {
		stage := placement.Report.Stage
		if placement.Loss == nil && stage != job.StageEnded && (failure == nil || failure.Kind.Interrupts() || !stage.Vacated()) {
			return false
		}
	}
	attempt.Phase, attempt.Failure = job.PhaseEnded, failure
	return true
}

// finalFailure settles the blame anew, for when every exit is known.
func finalFailure(j job.Job, attempt *job.Attempt) *job.Failure {
	switch {
	case attempt.Failure != nil && attempt.Failure.Kind.Interrupts():
		return cmp.Or(unsaved(attempt), attempt.Failure)
	case attempt.Failure != nil && attempt.Failure.Kind == job.FailureHang:
		hung := *attempt.Failure
		if hung.Rank != nil {
			hung.Output = exitOf(attempt, hung.Role, *hung.Rank).Output
		}
		return &hung
	case attempt.Failure != nil:
		return traceBack(attempt, cmp.Or(firstFailure(attempt), attempt.Failure))
	case j.CancelledBy != "":
		return nil
	case finished(attempt), halted(attempt), attempt.StopOrdered:
		return unsaved(attempt)
	default:
		return cmp.Or(firstFailure(attempt), &job.Failure{
			Kind: job.FailureRunnerLost, Node: attempt.Placements[0].Node, At: attempt.StartedAt,
			Message: "how some ranks ended was not recorded",
		})
	}
}

// conclude gives the job its final state, but not before its saves are flushed and its whole log can be read.
func conclude(j *job.Job) bool {
	state, reason := verdict(*j)
	if !state.Ended() {
		return false
	}
	awaited := func(p job.Placement) bool {
		return p.Loss == nil && (p.Report.Stage != job.StageEnded || !p.LogsStored)
	}
	for _, attempt := range j.Attempts {
		if slices.ContainsFunc(attempt.Placements, awaited) {
			return false
		}
	}
	j.State, j.Reason = state, reason
	return true
}

// verdict is the restart policy, for a job with no attempt under way.
func verdict(j job.Job) (job.State, string) {
	attempt := cmp.Or(j.Latest(), &job.Attempt{})
	var failure string
	if attempt.Failure != nil {
		failure = ending(j, attempt)
	}
	switch {
	case len(j.Attempts) > 0 && succeeded(attempt):
		return job.Succeeded, "every rank exited with code 0"
	case j.CancelledBy != "" && unsaved(attempt) != nil:
		return job.Cancelled, fmt.Sprintf("cancelled by %s; a save may not have reached storage: %s", j.CancelledBy, unsaved(attempt))
	case j.CancelledBy != "":
		return job.Cancelled, "cancelled by " + j.CancelledBy
	case failure != "":
		return job.Failed, failure
	case j.StoppedBy != "" || halted(attempt):
		return job.Stopped, "stopped by " + cmp.Or(j.StoppedBy, "its stop file")
	default:
		return job.Queued, ""
	}
}

func succeeded(attempt *job.Attempt) bool {
	return finished(attempt) && !halted(attempt) && !attempt.Yielded() && unsaved(attempt) == nil
}

func finished(attempt *job.Attempt) bool {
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
