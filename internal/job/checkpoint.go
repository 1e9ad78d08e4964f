package job

import (
	"slices"
	"time"
)

// Checkpoint is a runner's word on one save, for the registry. Each replaces the one
// before with its ID, except that one which is CheckpointDeleted has nothing but its ID.
type Checkpoint struct {
	ID      string          `json:"id"` // EPOCH-SEQUENCE-TOKEN, unique anywhere; within a folder, newer ones sort later
	State   CheckpointState `json:"state"`
	Role    string          `json:"role,omitempty"`
	Attempt int             `json:"attempt,omitempty"` // that made it, which may be before the one that commits it
	Step    int64           `json:"step,omitempty"`
	Kind    CheckpointKind  `json:"kind,omitempty"`
	Ranks   int             `json:"ranks,omitempty"`
	Bytes   int64           `json:"bytes,omitempty"`
	// Folder and Path are locations in their canonical spelling. One in memory has no Path.
	Folder string `json:"folder,omitempty"`
	Path   string `json:"path,omitempty"`
	// Nodes each have a whole copy on a disk of their own, the home first. There are none if
	// the storage is known to be shared. For one in memory, they have its parts.
	Nodes   []string      `json:"nodes,omitempty"`
	At      time.Time     `json:"at,omitzero"`
	Blocked time.Duration `json:"blocked,omitempty"`    // the longest that it held up a rank
	Durable time.Duration `json:"to_durable,omitempty"` // from At to its commit; 0 from one who only found it in storage
	Error   string        `json:"error,omitempty"`
}

// Untimed is the Durable of a checkpoint that is known to have been committed, but not when.
const Untimed = time.Nanosecond

// Merge returns what is known of a checkpoint after one more record, in whatever order they come.
func (c Checkpoint) Merge(record Checkpoint) Checkpoint {
	merged := c
	// No record after the durable one describes it.
	describesBetter := !record.State.Before(c.State) || record.State == CheckpointDurable
	if record.State == CheckpointDurable && record.Durable == 0 { // its finder knows less than its writer
		describesBetter, record.Durable = c.Durable == 0, Untimed
		if c.Kind != "" {
			record.Attempt, record.Blocked = c.Attempt, c.Blocked
		}
	}
	if record.Kind != "" && (c.Kind == "" || describesBetter) {
		merged = record
	}
	merged.State, merged.Error = record.State, record.Error
	if record.State.Before(c.State) {
		merged.State, merged.Error = c.State, c.Error
	}
	return merged
}

// CheckpointKind says where a save goes.
type CheckpointKind string

// The kinds of checkpoint.
const (
	Numbered CheckpointKind = "numbered"
	Snapshot CheckpointKind = "snapshot"
	InMemory CheckpointKind = "memory"
	OfIndex  CheckpointKind = "index" // the files of an index's version, which users never see as a checkpoint
)

// CheckpointState is how far a save has got.
type CheckpointState string

// A checkpoint's states. Records from different nodes can overtake each other; none goes back in this order.
const (
	CheckpointStaged  CheckpointState = "staged" // complete in memory, which is as far as InMemory goes
	CheckpointFailed  CheckpointState = "failed" // a later attempt may yet commit it
	CheckpointDurable CheckpointState = "durable"
	CheckpointDamaged CheckpointState = "damaged" // a resume passed it over; the record has only ID and Error
	CheckpointDeleted CheckpointState = "deleted"
)

var checkpointStates = []CheckpointState{CheckpointStaged, CheckpointFailed, CheckpointDurable, CheckpointDamaged, CheckpointDeleted}

// Before compares two states by that order. An unknown one comes first.
func (s CheckpointState) Before(other CheckpointState) bool {
	return slices.Index(checkpointStates, s) < slices.Index(checkpointStates, other)
}

// Folder says that a job has claimed a folder for its checkpoints.
type Folder struct {
	Path  string   `json:"path"`            // canonical
	Nodes []string `json:"nodes,omitempty"` // as in Checkpoint
}
