package job

import (
	"math"
	"slices"
	"time"
)

// Goodput is how a job's time has gone since its first attempt began.
type Goodput struct {
	Useful   time.Duration
	Repeated time.Duration // on steps that a later attempt did again
	Starting time.Duration // up to each attempt's first step, and stopping after its last
	Saving   time.Duration
	Stalled  time.Duration
	Queued   time.Duration // between attempts
}

// Share returns the useful part of the time for which the job has held its slots.
func (g Goodput) Share() float64 {
	return float64(g.Useful) / float64(max(g.Useful+g.Repeated+g.Starting+g.Saving+g.Stalled, 1))
}

// Goodput wants all of the job's attempts.
func (j Job) Goodput(now time.Time) (g Goodput) {
	redoneFrom := int64(math.MaxInt64) // the earliest step that a later attempt began at
	ranLater := false
	for i, attempt := range slices.Backward(j.Attempts) {
		ended := now
		if attempt.EndedAt != nil {
			ended = *attempt.EndedAt
		}
		if i+1 < len(j.Attempts) {
			g.Queued += max(j.Attempts[i+1].StartedAt.Sub(ended), 0)
		}
		pace, whole := attempt.lastPace(), max(ended.Sub(attempt.StartedAt), 0)
		if attempt.Phase == PhaseRunning && pace.Elapsed > 0 {
			whole = min(whole, pace.Prepared+pace.Elapsed) // the rest has yet to be reported
		}
		spent := attempt.divide(pace, whole)
		switch steps := pace.Steps; {
		case steps != nil:
			redone := float64(steps.To-min(max(redoneFrom, steps.From), steps.To)) / float64(max(steps.To-steps.From, 1))
			spent.Repeated, redoneFrom = time.Duration(redone*float64(spent.Useful)), min(redoneFrom, steps.From)
		case redoneFrom != math.MaxInt64: // it never got to its first step
			spent.Starting, spent.Useful = spent.Starting+spent.Useful, 0
		case ranLater && !j.Restartable():
			spent.Repeated = spent.Useful
		}
		ranLater = ranLater || pace.Elapsed > 0
		g.Useful, g.Repeated, g.Starting = g.Useful+spent.Useful-spent.Repeated, g.Repeated+spent.Repeated, g.Starting+spent.Starting
		g.Saving, g.Stalled = g.Saving+spent.Saving, g.Stalled+spent.Stalled
	}
	return g
}

// lastPace is like Pace, for an attempt whose nodes may have fallen silent at different times.
func (a Attempt) lastPace() Progress {
	var pace Progress
	for _, p := range a.Placements {
		if candidate := p.Report.Progress; candidate != nil && (pace.Elapsed == 0 || candidate.isAhead(pace)) {
			pace = *candidate
		}
	}
	return pace
}

// isAhead compares by steps, and then by the last beat, on the scale of the ranks' start.
func (p Progress) isAhead(other Progress) bool {
	if (p.Steps == nil) != (other.Steps == nil) {
		return p.Steps != nil
	}
	return p.Elapsed-p.Quiet > other.Elapsed-other.Quiet
}

// divide gives all the time spent on steps as useful.
func (a Attempt) divide(pace Progress, whole time.Duration) (g Goodput) {
	g.Useful = min(pace.Elapsed, whole)
	take := func(wanted time.Duration) time.Duration {
		taken := min(wanted, g.Useful)
		g.Useful -= taken
		return taken
	}
	if pace.Steps != nil {
		take(pace.Steps.Began)
	}
	g.Saving, g.Stalled = take(pace.Saving), take(pace.Stalled)
	if a.Alerts.Stalled || a.Failed() && pace.Steps != nil { // it led to nothing
		g.Stalled += take(pace.Quiet)
	}
	g.Starting = whole - g.Useful - g.Saving - g.Stalled
	return g
}
