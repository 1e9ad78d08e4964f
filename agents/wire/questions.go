package wire

import (
	"encoding/json"
	"fmt"
	"time"
)

// MaxPayloadBytes bounds a question's payload and an answer's, well within what a websocket takes.
const MaxPayloadBytes = maxMessageBytes / 4

// Question goes from the server to a job's runner, and gets at most one Answer. Unlike a
// command it is never sent again, so it must change nothing that matters.
type Question struct {
	Key
	ID      string          `json:"id"`
	Kind    QuestionKind    `json:"kind"`
	Payload json.RawMessage `json:"payload,omitempty"`
	Timeout time.Duration   `json:"timeout"` // for the runner to find the answer
}

// Patience is how long the answer is waited for: it also has to travel.
func (q Question) Patience() time.Duration { return q.Timeout + q.Timeout/2 }

// QuestionKind says what the payloads of a question and its answer are.
type QuestionKind string

// The kinds of question.
const (
	AskRows   QuestionKind = "rows"   // takes a job.RowQuery, and gives job.TensorRows
	AskSearch QuestionKind = "search" // takes a job.IndexQuery, and gives job.IndexHits
	AskStacks QuestionKind = "stacks" // takes nothing, and gives a job.Stack for each of the node's ranks

	AskSurroundings QuestionKind = "surroundings" // is the agent's own; it takes a Rank, and gives Surroundings
	AskTunnel       QuestionKind = "tunnel"       // is for the agent itself; it takes a ticket to dial back with
)

// Answer has a payload or a fault.
type Answer struct {
	ID      string          `json:"id"`
	Payload json.RawMessage `json:"payload,omitempty"`
	Fault   *Fault          `json:"fault,omitempty"`
}

// Fault is why a question has no answer, in words for the user.
type Fault struct {
	Kind    FaultKind `json:"kind"`
	Message string    `json:"message"`
}

func (f *Fault) Error() string { return f.Message }

// FaultKind sorts faults by what the asker can do about them.
type FaultKind string

// The kinds of fault.
const (
	FaultInvalid  FaultKind = "invalid"   // the question makes no sense
	FaultNotFound FaultKind = "not_found" // there is no such thing
	FaultConflict FaultKind = "conflict"  // it cannot be done as things stand
	FaultFailed   FaultKind = "failed"    // the runner tried, and could not
	FaultAway     FaultKind = "away"      // this node cannot be asked, but another might
)

// Faultf makes a *Fault.
func Faultf(kind FaultKind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
