package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

func quietFor(quiet time.Duration) job.Progress {
	return job.Progress{Quiet: quiet, Steps: &job.Steps{To: 40}, Rhythm: job.Rhythm{Beats: 40, Usual: 2 * time.Second}}
}

func (s *story) sendStacks() *story {
	for rank, function := range []string{"barrier", "load"} {
		s.on(rank).Report.StacksOf, s.on(rank).Report.Stacks = s.Latest().Alerts.Stalls, []job.Stack{{
			RankID: job.RankID{Role: "r", Rank: rank}, Node: s.nodes()[rank], Waiting: rank == 0,
			Threads: []job.Thread{{Frames: []job.Frame{{File: "train.py", Line: 7, Function: function}}}},
		}}
	}
	s.settle()
	return s
}

func TestAStallIsFlaggedAndEndsNothing(t *testing.T) {
	s := newStory(t, 0).run()
	assert.Zero(t, s.progress(quietFor(19*time.Second)).expect("running, attempt running").Latest().Alerts)
	s.progress(quietFor(time.Hour)).on(1).Report.Progress = new(quietFor(time.Second))
	assert.Zero(t, s.expect("running, attempt running").Latest().Alerts, "one node's steps are enough")

	s.on(1).Report.Progress = &job.Progress{} // its output does not count, since the other has steps
	s.expect("running, attempt running").sendStacks().expect("running, attempt running")
	assert.Equal(t, "no step for 1h0m0s after step 40; rank r/1 on b is at train.py:7 in load", s.Latest().Alerts.Stall)
	assert.Equal(t, job.Alerts{Stalls: 1}, s.progress(quietFor(0)).expect("running, attempt running").Latest().Alerts)
}

func TestAHangEndsTheAttemptOnceItHasFreshStacks(t *testing.T) {
	s := storyOf(t, job.Spec{HangTimeout: job.Duration(time.Minute)}).run()
	s.progress(quietFor(30 * time.Second)).expect("running, attempt running").sendStacks()
	s.progress(quietFor(time.Minute)).expect("running, attempt running").sendStacks().expect("running, attempt stopping")
	s.exit(0, job.Exit{Code: 1}).exit(1, job.Exit{Code: -15, Stopped: true, Output: "loading"}).empty(0, 1)
	s.expect("failed: rank r/1 on b: no step for 1m0s after step 40; it is at train.py:7 in load")
	failure := s.Latest().Failure
	assert.Equal(t, []any{job.FailureHang, 2, "loading"}, []any{failure.Kind, len(failure.Stacks), failure.Output})
}

func TestAStraggler(t *testing.T) {
	s := storyOf(t, job.Spec{On: []string{"a", "b", "c"}}).run()
	flagged := func(shares ...float64) string {
		for rank, share := range shares {
			s.on(rank).Report.Progress = &job.Progress{Waiting: []float64{share}}
		}
		if s.settle(); s.Latest().Alerts.Straggler == nil {
			return ""
		}
		return s.Latest().Alerts.Straggler.Message
	}
	const want = "the others keep waiting for rank r/1 on b: they wait 60% of the time, and it 10%"
	assert.Empty(t, flagged(0.7, 0.5, 0.6))
	assert.Empty(t, flagged(0.1, 0.9, 0.1), "one that is quick")
	assert.Empty(t, flagged(0.7, job.Unmeasured, 0.6))
	assert.Equal(t, want, flagged(0.7, 0.1, 0.6))
	assert.Equal(t, want, flagged(0.7, 0.4, 0.6))
	assert.Empty(t, flagged(0.7, 0.5, 0.6))
}

func TestAnOldReportHidesNoStall(t *testing.T) {
	s := newStory(t, 0).run().progress(quietFor(time.Minute))
	s.on(0).Report.Progress = &job.Progress{Elapsed: time.Hour, Quiet: time.Minute, Steps: &job.Steps{To: 40}, Rhythm: job.Rhythm{Beats: 40}}
	s.on(1).Report.Progress, s.on(1).Unheard = &job.Progress{Elapsed: time.Minute, Steps: &job.Steps{To: 2}}, true
	assert.True(t, s.expect("running, attempt running").Latest().Alerts.Stalled)

	s.on(0).Report.Progress.Steps = nil
	assert.False(t, s.expect("running, attempt running").Latest().Alerts.Stalled, "the only node that reports steps is the one that is not heard")
}

func TestATimeOutIsBlamedOnTheRankThatNeverCame(t *testing.T) {
	s := newStory(t, 0).run().exit(0, job.Exit{Code: 1, Exception: "RuntimeError: gloo: Timed out waiting 10ms"}).sendStacks()
	s.on(1).Report.StacksOf = job.AtSymptom
	s.exit(1, terminated).empty(0, 1)
	s.expect("failed: rank r/1 on b: kept the others waiting, and is at train.py:7 in load; then rank r/0 failed with RuntimeError: gloo: Timed out waiting 10ms")
	assert.Equal(t, job.FailureHang, s.Latest().Failure.Kind)
}
