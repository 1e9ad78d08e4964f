package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// training is two ranks that report the same steps.
type training struct {
	*Tracker
	step int64
	now  time.Time
}

func newTraining() *training { return &training{Start(at(0), at(0)), 5000, at(0)} }

func (t *training) report(times int, stride int64, gap time.Duration) {
	for range times {
		t.step, t.now = t.step+stride, t.now.Add(gap)
		t.Step(0, t.step, t.now)
		t.Step(1, t.step, t.now)
	}
}

func (t *training) speed() float64 { return t.Progress(t.now).Steps.PerSecond }

func TestSpeedAtAnyStrideAndPace(t *testing.T) {
	for _, c := range []struct {
		reports int
		stride  int64
		gap     time.Duration
	}{{2, 1, time.Second}, {9, 100, 4 * time.Second}, {100_000, 1, 200 * time.Microsecond}, {3, 1, 20 * time.Minute}} {
		run := newTraining()
		run.report(c.reports, c.stride, c.gap)
		run.now = run.now.Add(c.gap * 9 / 10)
		assert.InEpsilon(t, float64(c.stride)/c.gap.Seconds(), run.speed(), 1e-6, "%+v", c)
		assert.LessOrEqual(t, len(run.speedometer.marks), int(speedSpan/markSpacing)+1)
	}
}

func TestABurstOfReportsIsNoBurstOfSpeed(t *testing.T) {
	run := newTraining()
	run.report(10, 1, time.Microsecond)
	assert.Zero(t, run.speed())
	run.now = run.now.Add(5 * time.Second)
	run.report(10, 1, time.Microsecond)
	assert.InEpsilon(t, 2, run.speed(), 0.001)
}

func TestSpeedForgetsAStallAndAnEarlierPace(t *testing.T) {
	run := newTraining()
	run.report(600, 1, 100*time.Millisecond)
	run.now = run.now.Add(time.Minute)
	assert.Zero(t, run.speed(), "during the stall")
	run.report(6, 1, 100*time.Millisecond)
	assert.InEpsilon(t, 10, run.speed(), 1e-6)
	run.report(44, 1, 250*time.Millisecond)
	assert.InEpsilon(t, 4, run.speed(), 1e-6)
}
