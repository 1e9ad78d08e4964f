package wire

import "github.com/rankyard/rankyard/internal/job"

// RunnerProtocol is the version of the messages between agent and runner, and of
// the state folder that they share. A runner may be older than its agent.
const RunnerProtocol = 1

// ToRunner is a message from the agent. An assignment may be sent any number of times.
type ToRunner struct {
	Assignment  *Assignment  `json:"assignment,omitempty"`
	Release     bool         `json:"release,omitempty"`     // kill whatever is left, and exit
	Whereabouts *Whereabouts `json:"whereabouts,omitempty"` // answers Locate
	Question    *Question    `json:"question,omitempty"`
}

// FromRunner is sent on every connection and whenever a report changes or a spool grows.
type FromRunner struct {
	Protocol int                `json:"protocol"`
	Reports  map[int]job.Report `json:"reports,omitempty"` // by attempt; those not yet sent on this connection
	// Locate asks the server where paths are. Each is asked again on a new connection, until it is answered.
	Locate []string `json:"locate,omitempty"`
	Answer *Answer  `json:"answer,omitempty"` // in a message of its own, never the first
}
