// Package wire defines what server, agent and runner say to each other. Messages
// are JSON with exactly one field set. Unknown fields are ignored, so adding one
// needs no new version.
package wire

import (
	"cmp"
	"fmt"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// The versions of the messages between server and agent that this build speaks.
const (
	OldestAgentProtocol = 1
	AgentProtocol       = 1
)

// FromAgent is a message to the server. The first is a Hello.
type FromAgent struct {
	Hello  *Hello      `json:"hello,omitempty"`
	Facts  *node.Facts `json:"facts,omitempty"` // when they have changed
	Load   *node.Load  `json:"load,omitempty"`  // every few seconds
	Report *Report     `json:"report,omitempty"`
	Logs   *Logs       `json:"logs,omitempty"`
	Answer *Answer     `json:"answer,omitempty"`
}

// FromServer is a message to an agent. The first is a Welcome or a Refusal.
type FromServer struct {
	Welcome  *Welcome  `json:"welcome,omitempty"`
	Desired  *Desired  `json:"desired,omitempty"`
	Stored   *Stored   `json:"stored,omitempty"`
	Question *Question `json:"question,omitempty"`
	Refusal  string    `json:"refusal,omitempty"`
}

// Hello introduces a node.
type Hello struct {
	Protocol int        `json:"protocol"`         // the newest that it speaks
	Oldest   int        `json:"oldest,omitempty"` // by default that same one
	Node     string     `json:"node"`
	Instance string     `json:"instance"` // tells apart two machines that claim one name
	Facts    node.Facts `json:"facts"`

	FilesAddress string `json:"files_address,omitempty"` // where the agent serves the checkpoints on its disks
	FilesKey     []byte `json:"files_key,omitempty"`     // makes the tickets for that
}

// Negotiate returns the newest protocol that both the agent and this build speak.
func (h Hello) Negotiate() (int, error) {
	switch oldest := cmp.Or(h.Oldest, h.Protocol); {
	case h.Protocol < OldestAgentProtocol:
		return 0, fmt.Errorf("the agent speaks protocols up to %d, and the server from %d on; upgrade the agent", h.Protocol, OldestAgentProtocol)
	case oldest > AgentProtocol:
		return 0, fmt.Errorf("the agent speaks protocols from %d on, and the server up to %d; upgrade the server", oldest, AgentProtocol)
	default:
		return min(h.Protocol, AgentProtocol), nil
	}
}

// Welcome accepts a Hello.
type Welcome struct {
	Protocol int    `json:"protocol"` // of all messages from here on
	Version  string `json:"version"`  // the server's
}

// Key names one attempt of one job.
type Key struct {
	Job     string `json:"job"`
	Attempt int    `json:"attempt"`
}

func (k Key) String() string { return fmt.Sprintf("%s/%d", k.Job, k.Attempt) }

// Desired is all that a node should be running. An attempt stays in it until the
// server has its last report and its whole log; what is not in it must go.
type Desired struct {
	Revision    int64        `json:"revision"`
	Assignments []Assignment `json:"assignments"` // a job's attempts are in order
}

// Assignment is a node's part of an attempt.
type Assignment struct {
	Key
	Goal    Goal                 `json:"goal"`
	Spec    job.Spec             `json:"spec"`
	Shares  []job.Share          `json:"shares"`
	Worlds  map[string]job.World `json:"worlds"`
	Node    string               `json:"node"`
	Address string               `json:"address"`
	HasGPUs bool                 `json:"has_gpus"`
	Peers   []string             `json:"peers,omitempty"` // the addresses of the job's nodes, for one that hosts a store
	Mesh    *Mesh                `json:"mesh,omitempty"`  // with the goal Run, until the node has reported its start

	Origin  string `json:"origin"` // the job after which its folder and default checkpoints are named
	Owner   string `json:"owner"`
	Secret  string `json:"secret"`            // the job's, by which runners of any of its attempts know each other
	Storage string `json:"storage,omitempty"` // the cluster's default, if that is not the nodes' own
	Encrypt bool   `json:"encrypt,omitempty"` // all that its runners send to other nodes; the same for all attempts
	Orders  Orders `json:"orders,omitzero"`
	// OthersKeepFolders is set if a node outside the attempt has any folder of checkpoints on a disk of its own.
	OthersKeepFolders bool `json:"others_keep_folders,omitempty"`
	// Lost has the nodes that the attempt before this one has lost.
	Lost []string `json:"lost,omitempty"`
}

// Goal is the state that an assignment should be brought to.
type Goal string

// An assignment's goals, in order.
const (
	Prepare Goal = "prepare"
	Run     Goal = "run"
	Stop    Goal = "stop" // SIGTERM, and SIGKILL after the grace period
	Kill    Goal = "kill" // the job went on without this node
)

// Report is a node's latest word on an attempt.
type Report struct {
	Key
	job.Report
}

// Logs carries the lines, metrics and registry records between two offsets of an attempt's spool. The
// server stores them only if From is where it has got to, so none is stored twice.
type Logs struct {
	Key
	From        int64              `json:"from"`
	To          int64              `json:"to"`
	Lines       []job.LogLine      `json:"lines"`
	Metrics     []job.Metrics      `json:"metrics,omitempty"`
	Checkpoints []job.Checkpoint   `json:"checkpoints,omitempty"`
	Folders     []job.Folder       `json:"folders,omitempty"`
	Shuffles    []job.Shuffle      `json:"shuffles,omitempty"`
	Tensors     []job.TensorShard  `json:"tensors,omitempty"`
	Indexes     []job.IndexVersion `json:"indexes,omitempty"`
	Last        bool               `json:"last,omitempty"`
}

// Stored answers Logs with where the server has got to.
type Stored struct {
	Key
	Offset   int64 `json:"offset"`
	Complete bool  `json:"complete,omitempty"`
}
