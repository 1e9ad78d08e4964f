package lifecycle

import (
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// halted reports whether ranks have saved in order to stop.
func halted(attempt *job.Attempt) bool {
	return slices.ContainsFunc(attempt.Placements, func(p job.Placement) bool { return p.Report.Halted })
}

// saversHaveExited reports whether no rank is left that could save.
func saversHaveExited(attempt *job.Attempt) bool {
	missing, roles := 0, attempt.SavingRoles()
	for _, role := range roles {
		for _, placement := range attempt.Placements {
			for _, share := range placement.Shares {
				if share.Role == role {
					missing += share.Ranks
				}
			}
			for _, rank := range placement.Report.Ranks {
				if rank.Role == role && rank.Exit != nil {
					missing--
				}
			}
		}
	}
	return missing == 0
}

// mayYetSave reports whether an attempt that must end is still using its time to save.
func mayYetSave(attempt *job.Attempt) bool {
	return !saversHaveExited(attempt) && firstFailure(attempt) == nil && !stoppedByRunner(attempt)
}

// stoppedByRunner means that the time to save is up, since the runners keep it.
func stoppedByRunner(attempt *job.Attempt) bool {
	return slices.ContainsFunc(attempt.Placements, func(p job.Placement) bool {
		return slices.ContainsFunc(p.Report.Ranks, func(rank job.Rank) bool { return rank.Exit != nil && rank.Exit.Stopped })
	})
}

// unsaved returns why a save of the attempt may not have reached storage, or nil.
func unsaved(attempt *job.Attempt) *job.Failure {
	saves := len(attempt.SavingRoles()) > 0
	var suspects []suspect
	for _, placement := range attempt.Placements {
		for _, s := range suspectsOn(attempt, placement) {
			switch kind := s.failure.Kind; {
			case kind == job.FailureCheckpoint,
				saves && kind == job.FailureRunnerLost,
				saves && kind == job.FailureNodeLost && placement.Report.Stage != job.StageEnded:
				suspects = append(suspects, s)
			}
		}
	}
	return first(suspects)
}

// failureWhileHalting leaves out the ranks of roles that do not save: they may crash as the others go.
func failureWhileHalting(attempt *job.Attempt) *job.Failure {
	roles := attempt.SavingRoles()
	return first(slices.DeleteFunc(suspectsIn(attempt), func(s suspect) bool {
		return s.failure.Rank != nil && !slices.Contains(roles, s.failure.Role)
	}))
}
