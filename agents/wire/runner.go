package wire

import (
	"encoding/json"

	"github.com/rankyard/rankyard/internal/job"
)

// The versions of the messages between agent and runner, and of the state folder that they share.
// A runner speaks its build's RunnerProtocol. It may be older than its agent, which speaks the whole range.
//
// No version may change these, by which any agent can end any runner without loss: the fields protocol,
// retire and release, and a saved report's sequence and stage.
const (
	OldestRunnerProtocol = 1
	RunnerProtocol       = 1
)

// DataPlane is the version of all that an attempt's runners and their ranks say to each other, so all must have
// the same. It goes up with any change to the mesh or its services, to the vaults' calls, or to what SDKs
// send each other. It is a variable so that the linker can set it.
var DataPlane = "1"

// ToRunner is a message from the agent. An assignment may be sent any number of times.
type ToRunner struct {
	Assignment  *Assignment  `json:"assignment,omitempty"`
	Release     bool         `json:"release,omitempty"`     // kill whatever is left, and exit
	Retire      bool         `json:"retire,omitempty"`      // stop whatever is left, store what only memory has, and exit
	Whereabouts *Whereabouts `json:"whereabouts,omitempty"` // answers Locate
	Question    *Question    `json:"question,omitempty"`
}

// FromRunner is sent on every connection and whenever a report changes or a spool grows.
type FromRunner struct {
	Protocol int                `json:"protocol"`
	Program  string             `json:"program,omitempty"` // tells the file that it runs from any other on the node
	Reports  map[int]job.Report `json:"reports,omitempty"` // by attempt; those not yet sent on this connection
	// Locate asks the server where paths are. Each is asked again on a new connection, until it is answered.
	Locate []string `json:"locate,omitempty"`
	Answer *Answer  `json:"answer,omitempty"` // in a message of its own, never the first
}

// Foreign reports whether this build does not speak the message's protocol.
func (m *FromRunner) Foreign() bool {
	return m.Protocol < OldestRunnerProtocol || m.Protocol > RunnerProtocol
}

// UnmarshalJSON takes only the protocol from a foreign message, whose other fields may mean anything.
func (m *FromRunner) UnmarshalJSON(data []byte) error {
	type fields FromRunner
	err := json.Unmarshal(data, (*fields)(m)) // which goes on after a field of the wrong type
	if m.Foreign() {
		*m, err = FromRunner{Protocol: m.Protocol}, nil
	}
	return err
}
