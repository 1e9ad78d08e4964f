package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

func at(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }

func TestStepsTakeOverFromOutput(t *testing.T) {
	tracker := Start(at(-1), at(0))
	tracker.Output(at(4))
	assert.Equal(t, 2*time.Second, tracker.Progress(at(6)).Quiet)
	for i := range int64(6) {
		tracker.Step(0, 110+10*i, at(10+3*i))
		tracker.Step(1, 110+10*i, at(10+3*i))
	}
	tracker.Output(at(27))
	tracker.Step(0, 160, at(28))
	p := tracker.Progress(at(30))
	assert.Equal(t, job.Steps{From: 100, To: 160, Began: 7 * time.Second, PerSecond: 10.0 / 3}, *p.Steps)
	assert.Equal(t, job.Rhythm{Beats: 6, Usual: 3 * time.Second, Longest: 3 * time.Second}, p.Rhythm)
	assert.Equal(t, 5*time.Second, p.Quiet, "neither output nor the same step again is progress")
	assert.Equal(t, 30*time.Second, p.StallsAfter())

	tracker.Step(0, 1, at(125))
	p = tracker.Progress(at(125))
	assert.Equal(t, []any{int64(160), time.Duration(0), 100 * time.Second}, []any{p.Steps.To, p.Quiet, p.Stalled}, "counting anew is")
	assert.Equal(t, 200*time.Second, p.StallsAfter(), "the next such evaluation is no stall")
}

func TestTheClockStopsButNotTheSteps(t *testing.T) {
	tracker := Start(at(0), at(0))
	tracker.Step(0, 1, at(1))
	tracker.Saving(0, time.Second)
	tracker.Saving(1, 2*time.Second)
	tracker.Saving(0, 2*time.Second)
	tracker.Stop(at(5))
	tracker.Step(0, 2, at(6))
	p := tracker.Progress(at(60))
	assert.Equal(t, []any{int64(2), 5 * time.Second, 3 * time.Second}, []any{p.Steps.To, p.Elapsed, p.Saving})
}

func TestOnlyRecentWaitsCount(t *testing.T) {
	var w Waits
	assert.EqualValues(t, job.Unmeasured, w.Share())
	for i := range 3 * window {
		w.Add(i < window || i%4 == 0)
	}
	assert.InDelta(t, 0.25, w.Share(), 0.001)
}
