package job

import "fmt"

// RankID names one rank of a job.
type RankID struct {
	Role string `json:"role"`
	Rank int    `json:"rank"`
}

func (r RankID) String() string { return fmt.Sprintf("%s/%d", r.Role, r.Rank) }

// Stack is where one rank's Python was at one moment.
type Stack struct {
	RankID
	Node    string   `json:"node"`
	Stopped bool     `json:"stopped,omitempty"` // by a signal or a debugger
	Waiting bool     `json:"waiting,omitempty"` // for other ranks
	Threads []Thread `json:"threads,omitempty"` // the main one first
	Error   string   `json:"error,omitempty"`   // why there are none
}

// Thread is one thread's calls, the outermost first.
type Thread struct {
	Frames []Frame `json:"frames"`
}

// Frame is one call.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}
