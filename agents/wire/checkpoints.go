package wire

import (
	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/internal/job"
)

// Orders are what users and the server want of an attempt. They change while its goal stays the same.
type Orders struct {
	Saves  int             `json:"saves,omitempty"`  // how often "save now" has been asked of this attempt
	Stop   bool            `json:"stop,omitempty"`   // save and stop, however long that takes
	Cancel bool            `json:"cancel,omitempty"` // the same, within the grace period, which starts now
	Yield  job.FailureKind `json:"yield,omitempty"`  // save and make way, for this reason
	Stall  int             `json:"stall,omitempty"`  // the number of the stall that is flagged; report the ranks' stacks
	// Pressed says that another job waits for it to make way, so the grace period starts now.
	Pressed bool `json:"pressed,omitempty"`
	// Failed is set when it is stopping after a failure, so that its collectives are dead.
	Failed *Failed `json:"failed,omitempty"`
	// Pinned has the ids of all pinned checkpoints and index versions, of any job, if this node is a role's first or the mesh's.
	Pinned []string `json:"pinned,omitempty"`
	// Restored says that the database has gone back during the attempt, so the pins that it was told of before hold too.
	Restored bool `json:"restored,omitempty"`
}

// Failed is what a runner needs to know of its attempt's job.Failure.
type Failed struct {
	Role    string `json:"role,omitempty"` // empty if it is no one role's
	Symptom bool   `json:"symptom,omitempty"`
}

// Whereabouts says which nodes have had a path on disks of their own, or what JOB@STEP or JOB@latest means.
type Whereabouts struct {
	Path     string   `json:"path"` // as it was asked
	Keepers  []Keeper `json:"keepers"`
	Manifest string   `json:"manifest,omitempty"` // the location of the checkpoint's
	Error    string   `json:"error,omitempty"`    // the server refused to say
}

// Keeper is a node whose agent serves the path's files to whoever has the ticket.
type Keeper struct {
	Node    string `json:"node"`
	Address string `json:"address,omitempty"` // empty if the node is lost
	Ticket  string `json:"ticket,omitempty"`
	// Newest is the id of the newest durable checkpoint at or below the path that the registry has on this node.
	Newest string `json:"newest,omitempty"`
}

// Ticket returns the secret that opens one location, in that very spelling, on the node that has the key.
func Ticket(key []byte, location string) string { return peer.Ticket(key, location) }
