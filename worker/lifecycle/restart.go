package lifecycle

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

const (
	// An attempt that lasts this long has got somewhere, even if it reports no steps.
	settlesAfter = 20 * time.Second
	// Beyond this, a script that says nothing is taken to have made progress.
	silenceProvesNothing     = 10 * time.Minute
	firstPause, longestPause = 500 * time.Millisecond, time.Minute
)

var tracebackFrame = regexp.MustCompile(`File ".*", line \d+`)

// Inheritance returns the history of a job's next attempt.
func Inheritance(j job.Job) job.History {
	latest := j.Latest()
	if latest == nil {
		return job.History{}
	}
	h := latest.History
	step, stepped := latest.Step()
	switch kind := latest.Failure.Kind; {
	case kind.Interrupts():
		h.Setbacks = 0
	case stepped && step > h.Step || lasted(latest) >= settlesAfter:
		h.Setbacks = 1
	default:
		h.Setbacks++
	}
	if !isFree(j, latest) {
		h.Restarts++
	}
	h.Ran, h.Saves = h.Ran || hasRun(latest), latest.Saves()
	h.Fault, h.Step, h.Shunned = faultOf(latest), max(h.Step, step), j.Shunned()
	return h
}

// Pause returns why a job must not restart yet, or "". The first restart after any progress is at once.
func Pause(j job.Job, now time.Time) string {
	setbacks := Inheritance(j).Setbacks
	if setbacks < 2 {
		return ""
	}
	pause := min(firstPause<<min(setbacks-2, 10), longestPause)
	if now.Sub(*j.Latest().EndedAt) >= pause {
		return ""
	}
	return fmt.Sprintf("pausing for %s, after %d failures in a row", pause, setbacks)
}

// ending returns why a job ends with its latest attempt's failure, or "" if it may restart.
func ending(j job.Job, attempt *job.Attempt) string {
	failure, stops := attempt.Failure, attempt.StopOrdered || halted(attempt)
	hopeless := failure.Kind == job.FailureStart || failure.Kind == job.FailureSetup || failure.Kind == job.FailureStore ||
		failure.Kind == job.FailureUnreachable && !attempt.History.Ran // more likely a firewall than an outage
	switch {
	case failure.Kind.Interrupts():
		return ""
	case !stops && !hopeless && (isFree(j, attempt) || hasRestarts(j, attempt)):
		if fault := faultOf(attempt); fault == "" || fault != attempt.History.Fault {
			return ""
		}
		return fmt.Sprintf("%s; %s", failure, job.RepeatedFault)
	case attempt.Number > 0:
		return fmt.Sprintf("%s (after %s)", failure, words.Count(attempt.Number, "restart"))
	default:
		return failure.String()
	}
}

func hasRestarts(j job.Job, attempt *job.Attempt) bool {
	return attempt.History.Restarts < j.Spec.MaxRestarts
}

// isFree reports whether the attempt's failure uses up no restart.
func isFree(j job.Job, attempt *job.Attempt) bool {
	kind := attempt.Failure.Kind
	return kind.Interrupts() || kind == job.FailureUnreachable || kind == job.FailureNodeLost && (j.Restartable() || !wasLetGo(attempt))
}

// wasLetGo reports whether the nodes were told to start the ranks.
func wasLetGo(attempt *job.Attempt) bool {
	for _, world := range attempt.Worlds {
		if world.MasterPort != 0 {
			return true
		}
	}
	return false
}

func hasRun(attempt *job.Attempt) bool {
	return slices.ContainsFunc(attempt.Placements, func(p job.Placement) bool { return len(p.Report.Ranks) > 0 })
}

func lasted(attempt *job.Attempt) time.Duration {
	return cmp.Or(attempt.Pace(), &job.Progress{}).Elapsed
}

// faultOf is the same for two attempts that raised the same exception, in the same place, having got
// equally far: by their steps, or else by their output. It is empty for any other failure.
func faultOf(attempt *job.Attempt) string {
	f := attempt.Failure
	if f.Kind != job.FailureExit {
		return ""
	}
	exit := exitOf(attempt, f.Role, *f.Rank)
	if exit.Exception == "" || exit.LostPeer() {
		return ""
	}
	point := cmp.Or(exitOf(attempt, f.Role, 0).Bookmark, exit.Bookmark) // often only the first rank logs
	if step, stepped := attempt.Step(); stepped {
		point = fmt.Sprint("step ", step)
	} else if lasted(attempt) > silenceProvesNothing {
		return ""
	}
	frames := tracebackFrame.FindAllString(exit.Traceback, -1) // the rest may hold what libraries said as they shut down
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, f.Role, words.Timeless(exit.Exception), frames, point)))
}

// exitOf returns an empty exit for a rank whose end is unknown.
func exitOf(attempt *job.Attempt, role string, number int) *job.Exit {
	for _, placement := range attempt.Placements {
		for _, rank := range placement.Report.Ranks {
			if rank.Role == role && rank.Rank == number && rank.Exit != nil {
				return rank.Exit
			}
		}
	}
	return &job.Exit{}
}
