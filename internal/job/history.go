package job

import (
	"maps"
	"time"
)

// History is what an attempt inherits from those before it, so that no decision needs more than the latest.
type History struct {
	Restarts int  `json:"restarts,omitempty"` // of MaxRestarts, used up
	Setbacks int  `json:"setbacks,omitempty"` // attempts in a row that failed before they got anywhere
	Ran      bool `json:"ran,omitempty"`      // an attempt has started its ranks
	Saves    bool `json:"saves,omitempty"`    // an attempt has opened Checkpoints
	// Fault identifies the exception that ended the attempt before, and how far that had got.
	Fault string `json:"fault,omitempty"`
	Step  int64  `json:"step,omitempty"` // the furthest that any attempt has reported
	// Shunned has the nodes that the job has lost or could not reach, and when.
	Shunned map[string]time.Time `json:"shunned,omitempty"`
}

// RepeatedFault ends the reason of a job that had restarts left.
const RepeatedFault = "it failed twice at the same point with no progress between, which looks like a bug in the script"

// Restartable reports whether the job resumes by itself, and so may be preempted, resized or moved.
func (j Job) Restartable() bool {
	latest := j.Latest()
	return j.Spec.Restartable || latest != nil && latest.Saves()
}

// Shunned returns the nodes that the job has lost or could not reach, its latest attempt included, and when.
func (j Job) Shunned() map[string]time.Time {
	shunned, latest := map[string]time.Time{}, j.Latest()
	if latest == nil {
		return shunned
	}
	maps.Copy(shunned, latest.History.Shunned)
	if f := latest.Failure; f != nil && latest.EndedAt != nil && (f.Kind == FailureNodeLost || f.Kind == FailureUnreachable) {
		shunned[f.Node] = *latest.EndedAt
	}
	return shunned
}
