package job

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Progress is how one node's ranks are getting on. It has durations by the node's
// own clock and no times, so it can be compared with any other node's.
type Progress struct {
	Prepared time.Duration `json:"prepared"` // from the attempt's arrival until the ranks' start
	Elapsed  time.Duration `json:"elapsed"`  // from the ranks' start until now, or until they were stopped
	Quiet    time.Duration `json:"quiet"`    // since the last beat: a step, or until the first step any output
	Rhythm   Rhythm        `json:"rhythm,omitzero"`
	Steps    *Steps        `json:"steps,omitempty"`

	Saving  time.Duration `json:"saving,omitempty"`  // the longest that saves have blocked any one rank
	Stalled time.Duration `json:"stalled,omitempty"` // in the stalls that have ended
	// Waiting is the share of recent time that each rank, in the order of the report's, has waited for others.
	Waiting []float64 `json:"waiting,omitempty"`
}

// Unmeasured stands in Waiting for a rank that has ended, has just started, or runs no Python.
const Unmeasured = -1

// Steps is what ranks have reported through the SDK.
type Steps struct {
	From  int64         `json:"from"` // where they began or resumed
	To    int64         `json:"to"`
	Began time.Duration `json:"began"` // how long after the ranks' start

	PerSecond float64 `json:"per_second,omitempty"` // of late
}

// Rhythm describes the gaps between beats.
type Rhythm struct {
	Beats   int           `json:"beats"`
	Usual   time.Duration `json:"usual"`
	Longest time.Duration `json:"longest"`
}

// StallsAfter returns how long a gap must be to count as a stall.
func (p Progress) StallsAfter() time.Duration {
	const enoughBeats, withoutRhythm = 5, 5 * time.Minute
	r, shortest := p.Rhythm, 10*time.Second
	if p.Steps == nil {
		shortest = 30 * time.Second // output comes in bursts
	}
	limit := max(10*r.Usual, 2*r.Longest, shortest)
	if r.Beats < enoughBeats {
		return max(limit, withoutRhythm)
	}
	return limit
}

// Alerts are what is wrong with an attempt that runs on.
type Alerts struct {
	Stalls  int  `json:"stalls,omitempty"` // so far
	Stalled bool `json:"stalled,omitempty"`
	Hung    bool `json:"hung,omitempty"` // past the job's time-out; it ends when the stacks are in
	// Stall describes the present one, once the nodes have sent their stacks.
	Stall     string     `json:"stall,omitempty"`
	Straggler *Straggler `json:"straggler,omitempty"`
}

// Straggler is a rank that the others keep waiting for.
type Straggler struct {
	RankID
	Node    string `json:"node"`
	Message string `json:"message"`
}

// Pace returns the progress of the node that speaks for the attempt: of those that
// report steps, or else of all, the one with the latest beat. It is nil until all have started.
func (a Attempt) Pace() *Progress {
	var speaker Placement
	for _, placement := range a.Placements {
		if placement.Report.Progress == nil {
			return nil
		}
		if speaker.Report.Progress == nil || placement.hasLaterBeat(speaker) {
			speaker = placement
		}
	}
	return speaker.Report.Progress
}

func (p Placement) hasLaterBeat(other Placement) bool {
	own, its := p.Report.Progress, other.Report.Progress
	if p.Unheard || other.Unheard || (own.Steps == nil) != (its.Steps == nil) { // an old report's Quiet stands still
		return own.isAhead(*its)
	}
	return own.Quiet < its.Quiet
}

// Step returns the furthest step that any rank has reported.
func (a Attempt) Step() (step int64, reported bool) {
	for _, placement := range a.Placements {
		if p := placement.Report.Progress; p != nil && p.Steps != nil && (!reported || p.Steps.To > step) {
			step, reported = p.Steps.To, true
		}
	}
	return step, reported
}

// Lags returns, for the measured ranks of a running attempt, how much less each has waited than the median of its role.
func (a Attempt) Lags() map[RankID]float64 {
	waits, byRole := map[RankID]float64{}, map[string][]float64{}
	for _, placement := range a.Placements {
		report := placement.Report
		if a.Phase != PhaseRunning || report.Progress == nil || len(report.Progress.Waiting) != len(report.Ranks) {
			continue
		}
		for i, rank := range report.Ranks {
			if share := report.Progress.Waiting[i]; share != Unmeasured {
				waits[RankID{rank.Role, rank.Rank}], byRole[rank.Role] = share, append(byRole[rank.Role], share)
			}
		}
	}
	for _, shares := range byRole {
		slices.Sort(shares)
	}
	for id, share := range waits {
		shares := byRole[id.Role]
		waits[id] = math.Round(100*max(shares[len(shares)/2]-share, 0)) / 100
	}
	return waits
}

// Lull says for how long there has been no progress.
func (p Progress) Lull() string {
	if p.Steps == nil {
		return fmt.Sprintf("no output for %s", p.Quiet.Round(time.Second))
	}
	return fmt.Sprintf("no step for %s after step %d", p.Quiet.Round(time.Second), p.Steps.To)
}
