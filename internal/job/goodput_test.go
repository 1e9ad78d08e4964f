package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const second = time.Second

func attemptOver(from, to int64, kind FailureKind, progress ...Progress) Attempt {
	a := Attempt{Phase: PhaseEnded, StartedAt: time.Unix(from, 0), EndedAt: new(time.Unix(to, 0))}
	if kind != "" {
		a.Failure = &Failure{Kind: kind}
	}
	for _, p := range progress {
		a.Placements = append(a.Placements, Placement{Report: Report{Progress: &p}})
	}
	return a
}

func TestGoodputAccountsForEverySecond(t *testing.T) {
	j := Job{Attempts: []Attempt{
		attemptOver(0, 130, FailureHang, Progress{Elapsed: 125 * second},
			Progress{Elapsed: 125 * second, Quiet: 20 * second, Saving: 2 * second, Steps: &Steps{To: 100, Began: 3 * second}}),
		attemptOver(130, 134, FailureExit, Progress{Elapsed: 3 * second}),
		attemptOver(140, 191, "", Progress{Elapsed: 50 * second, Stalled: 15 * second, Steps: &Steps{From: 70, To: 104, Began: second}}),
	}}
	g := j.Goodput(time.Unix(999, 0))
	assert.Equal(t, Goodput{
		Useful: (70 + 34) * second, Repeated: 30 * second, Starting: (8 + 4 + 2) * second, Saving: 2 * second, Stalled: 35 * second, Queued: 6 * second,
	}, g)
	assert.InDelta(t, 104.0/185, g.Share(), 1e-9)
}

func TestWithoutStepsOnlyARestartableJobKeepsItsWork(t *testing.T) {
	running := Attempt{Phase: PhaseRunning, StartedAt: time.Unix(11, 0), Placements: []Placement{{Report: Report{Progress: &Progress{Prepared: second, Elapsed: 4 * second}}}}}
	j := Job{Attempts: []Attempt{attemptOver(0, 11, FailureExit, Progress{Elapsed: 10 * second}), running}}
	assert.Equal(t, Goodput{Useful: 4 * second, Repeated: 10 * second, Starting: 2 * second}, j.Goodput(time.Unix(18, 0)))
	j.Spec.Restartable = true
	assert.Equal(t, Goodput{Useful: 14 * second, Starting: 2 * second}, j.Goodput(time.Unix(18, 0)))
	assert.Zero(t, Job{}.Goodput(time.Now()).Share())
}
