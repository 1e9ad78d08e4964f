// Package progress follows how a node's ranks get on: their steps, the gaps between
// them, and who waits for whom. It is told the time, and does no I/O.
package progress

import (
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
)

// Beats closer together than this are one: the lines of a paragraph, or all ranks at one step.
const oneBeat = 10 * time.Millisecond

// Tracker may be called from any goroutine. Ranks may be numbered in any way.
type Tracker struct {
	mu             sync.Mutex // guards the rest
	started, ended time.Time
	last, counted  time.Time // the latest beat, and the latest that counted as one of its own
	progress       job.Progress
	lastSteps      map[int]int64
	strideKnown    bool
	speedometer    speedometer
	saving         map[int]time.Duration
}

// Start returns a tracker of ranks that start now.
func Start(assigned, now time.Time) *Tracker {
	return &Tracker{
		progress: job.Progress{Prepared: now.Sub(assigned)},
		started:  now, last: now, lastSteps: map[int]int64{}, saving: map[int]time.Duration{},
	}
}

// Output notes that a rank has written something, which counts until one reports a step.
func (t *Tracker) Output(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progress.Steps == nil {
		t.beat(now)
	}
}

// Step notes a step that a rank has reported. Repeating one is no progress; counting anew is.
func (t *Tracker) Step(rank int, step int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before, seen := t.lastSteps[rank]; seen && before == step {
		return
	}
	t.lastSteps[rank] = step
	p, elapsed := &t.progress, now.Sub(t.started)
	if p.Steps == nil || step > p.Steps.To {
		t.speedometer.reach(step, now)
	}
	switch {
	case p.Steps == nil:
		p.Steps, p.Rhythm, p.Stalled = &job.Steps{From: step - 1, To: step, Began: elapsed}, job.Rhythm{}, 0
	case step > p.Steps.To && !t.strideKnown: // the first stretch was probably like the second
		first, began := p.Steps.To, p.Steps.Began
		p.Steps, t.strideKnown = &job.Steps{From: first - (step - first), To: step, Began: max(began-(elapsed-began), 0)}, true
	case step > p.Steps.To:
		p.Steps.To = step
	}
	t.beat(now)
}

func (t *Tracker) beat(now time.Time) {
	if !t.ended.IsZero() || now.Before(t.last) {
		return
	}
	r, gap := &t.progress.Rhythm, now.Sub(t.last)
	if t.last = now; r.Beats > 0 && now.Sub(t.counted) < oneBeat {
		return
	}
	switch {
	case gap > t.progress.StallsAfter():
		t.progress.Stalled += gap
	case r.Beats > 0:
		r.Usual += (gap - r.Usual) / time.Duration(min(r.Beats, 16))
	}
	if r.Beats > 0 { // the wait for the first says nothing of the rhythm
		r.Longest = max(r.Longest, gap)
	}
	r.Beats, t.counted = r.Beats+1, now
}

// Saving notes time for which a save has blocked a rank.
func (t *Tracker) Saving(rank int, blocked time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.saving[rank] += blocked
	t.progress.Saving = max(t.progress.Saving, t.saving[rank])
}

// Stop stops the clock. Steps that were on their way still count.
func (t *Tracker) Stop(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended.IsZero() {
		t.ended = now
	}
}

// Progress returns all but Waiting.
func (t *Tracker) Progress(now time.Time) *job.Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended.IsZero() {
		now = t.ended
	}
	p := t.progress
	p.Elapsed, p.Quiet = now.Sub(t.started), max(now.Sub(t.last), 0)
	if p.Steps != nil {
		p.Steps = new(*p.Steps)
		p.Steps.PerSecond = t.speedometer.perSecond(now)
	}
	return &p
}
