package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

var (
	diskFull = &job.Failure{Kind: job.FailureCheckpoint, Message: "the disk is full", At: at(20)}
	silent   = &job.Failure{Kind: job.FailureNodeLost, Message: "silent", At: at(20)}
)

// saving is a running job whose ranks have opened Checkpoints.
func saving(t *testing.T, maxRestarts int) *story {
	s := newStory(t, maxRestarts).run()
	s.on(0).Report.SavingRoles = []string{"r"}
	return s
}

// withHelper makes node b's rank one of a role that does not save.
func (s *story) withHelper() *story {
	s.on(1).Shares[0].Role, s.on(1).Report.Ranks[0].Role = "helper", "helper"
	return s
}

func (s *story) flush(ranks ...int) *story {
	for _, rank := range ranks {
		s.on(rank).Report.Stage = job.StageFlushing
	}
	return s
}

func (s *story) askToStop() *story {
	s.StoppedBy = "ada"
	s.Latest().StopOrdered = s.Latest().Phase != job.PhaseEnded && s.Latest().Failure == nil
	return s
}

func (s *story) halt() *story {
	s.on(0).Report.Halted = true
	return s
}

func TestSuccessWaitsForSavesToBeDurable(t *testing.T) {
	finish := func(maxRestarts int) *story {
		return saving(t, maxRestarts).exit(0, job.Exit{}).exit(1, job.Exit{}).flush(0, 1).expect("running, attempt stopping")
	}
	finish(0).empty(0, 1).expect("succeeded: every rank exited with code 0")

	s := finish(0)
	s.on(1).Report.Failure = diskFull
	s.empty(0, 1).expect("failed: node b: the disk is full")

	s = finish(1)
	s.on(1).Report.Failure = &job.Failure{Kind: job.FailureRunnerLost}
	s.empty(1).expect("running, wants an attempt")

	s = finish(0)
	s.on(1).Loss = silent
	s.empty(0).expect("running, wants an attempt") // it resumes from what is durable

	s = finish(0)
	s.on(1).Report.Stage, s.on(1).Loss = job.StageEnded, silent
	s.empty(0).expect("succeeded: every rank exited with code 0")
}

func TestAFailedAttemptIsReplacedWhileItFlushes(t *testing.T) {
	s := saving(t, 1).exit(0, job.Exit{Code: 1}).exit(1, terminated)
	s.flush(0).expect("running, attempt stopping").flush(1).expect("running, wants an attempt")
	s.place().run().exit(0, job.Exit{}).exit(1, job.Exit{}).empty(0, 1).expect("running, attempt ended")
	earlier := s.Attempts[0].Placements
	earlier[0].LogsStored, earlier[1].Loss = true, silent
	s.expect("running, attempt ended")
	earlier[0].Report.Stage = job.StageEnded
	s.expect("succeeded: every rank exited with code 0")
}

func TestStopping(t *testing.T) {
	s := saving(t, 5).askToStop().expect("running, attempt running").halt()
	s.exit(0, job.Exit{}).expect("running, attempt running")
	s.exit(1, job.Exit{}).flush(0, 1).expect("running, attempt stopping").empty(0, 1).expect("stopped: stopped by ada")

	s = saving(t, 5).withHelper().halt().exit(0, job.Exit{}).expect("running, attempt stopping")
	s.exit(1, terminated).empty(0, 1).expect("stopped: stopped by its stop file")

	s = saving(t, 5).withHelper().halt().exit(1, job.Exit{Code: 1}).expect("running, attempt running")
	s.exit(0, job.Exit{}).empty(0, 1).expect("stopped: stopped by its stop file")
	assert.Nil(t, s.Latest().Failure, "a rank that crashes as the savers go is not at fault")

	s = saving(t, 5).halt().exit(0, job.Exit{}).exit(1, job.Exit{})
	s.on(0).Report.Failure = diskFull
	s.empty(0, 1).expect("failed: node a: the disk is full")

	saving(t, 5).askToStop().exit(0, job.Exit{}).exit(1, job.Exit{}).empty(0, 1).expect("succeeded: every rank exited with code 0")
}

func TestAJobThatIsToStopIsNotRestarted(t *testing.T) {
	crash := func(s *story) *story { return s.exit(0, job.Exit{Code: 1}).exit(1, terminated).empty(0, 1) }
	crash(saving(t, 5).askToStop()).expect("failed: rank r/0 on a: exited with code 1")
	crash(saving(t, 5)).expect("running, wants an attempt").askToStop().expect("stopped: stopped by ada")
	s := crash(saving(t, 5)).expect("running, wants an attempt").place().askToStop()
	s.expect("running, attempt stopping").empty(0, 1).expect("stopped: stopped by ada")
}

func TestACancelledJobMaySave(t *testing.T) {
	cancel := func(s *story) *story {
		s.CancelledBy = "ada"
		return s.expect("running, attempt running")
	}
	s := cancel(saving(t, 5)).halt().exit(0, job.Exit{}).expect("running, attempt running")
	s.exit(1, job.Exit{}).flush(0, 1).expect("running, attempt stopping").empty(0, 1).expect("cancelled: cancelled by ada")

	cancel(saving(t, 5).withHelper()).halt().exit(0, job.Exit{}).expect("running, attempt stopping")
	cancel(saving(t, 5)).exit(1, job.Exit{Code: 1}).expect("running, attempt stopping")

	s = cancel(saving(t, 5)).exit(0, terminated).expect("running, attempt stopping").exit(1, terminated)
	s.on(0).Report.Failure = diskFull
	s.empty(0, 1).expect("cancelled: cancelled by ada; a save may not have reached storage: node a: the disk is full")
}
