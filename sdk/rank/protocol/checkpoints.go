package protocol

import "encoding/json"

// CheckpointRequest is a call on a checkpoint manager. It has exactly one of the pointers.
// Those marked collective must be made by all of the role's ranks, in the same order.
//
// A save is Begin, a copy into the buffer that it names, and Stage. A load is Restore, Want,
// a copy from the buffers, Fetch, and Finish, which may offer an older checkpoint to start again with.
type CheckpointRequest struct {
	Manager int     `json:"manager"` // as Open returned it
	Timeout float64 `json:"timeout"`
	// Encoder says that the manager is for an index's encoder, and its path the index's name. Its saves stay in memory.
	Encoder bool `json:"encoder,omitempty"`

	Open    *OpenCheckpoints `json:"open,omitempty"`    // collective; gives the manager's number
	Reserve *Reserve         `json:"reserve,omitempty"` // gives the buffer's size, with its descriptor
	Due     *Step            `json:"due,omitempty"`     // gives a boolean
	Begin   *Step            `json:"begin,omitempty"`   // collective, though it waits for no rank; gives Begun
	Stage   *Stage           `json:"stage,omitempty"`   // gives true if the rank is to exit
	Wait    *struct{}        `json:"wait,omitempty"`
	Latest  *struct{}        `json:"latest,omitempty"` // gives Latest, or null
	Ping    *struct{}        `json:"ping,omitempty"`
	Restore *Restore         `json:"restore,omitempty"` // collective; gives Offer, or null if there is nothing
	Want    *Want            `json:"want,omitempty"`    // collective; gives an array of Direct
	Fetch   *Fetch           `json:"fetch,omitempty"`
	Finish  *struct{}        `json:"finish,omitempty"` // collective; gives null if all ranks have it whole, or else Offer
}

// CheckpointSlots is how many saves are held in memory, each in a buffer for each rank.
const CheckpointSlots = 2

// OpenCheckpoints makes a manager. Paths are as the user spelled them.
type OpenCheckpoints struct {
	Schedule
	Path        string            `json:"path"`      // empty for the job's own folder
	Suffix      string            `json:"suffix"`    // follows the name of the job's own folder
	Snapshots   string            `json:"snapshots"` // empty for snapshot/ in that
	ReadOnly    bool              `json:"read_only"`
	StopFile    string            `json:"stop_file"`
	MemoryBytes *int64            `json:"memory_bytes"` // a limit on the node's buffers
	Workdir     string            `json:"workdir"`
	Variables   map[string]string `json:"variables"` // the rank's environment, for S3
}

// Schedule says when to save, and what to keep. Zero means never, or all.
type Schedule struct {
	Every         int64   `json:"every"`
	SnapshotEvery int64   `json:"snapshot_every"`
	MemoryEvery   int64   `json:"memory_every"`
	Keep          int     `json:"keep"`
	Blocking      bool    `json:"blocking"`  // a save returns only when it is durable
	RetryFor      float64 `json:"retry_for"` // seconds, from an upload's first failure
}

// Reserve grows the rank's buffer in a slot to at least a size, if memory allows. It keeps its content.
type Reserve struct {
	Slot  int   `json:"slot"`
	Bytes int64 `json:"bytes"`
}

// Step says that a step is done.
type Step struct {
	Step  int64 `json:"step"`
	Force bool  `json:"force"` // save it whatever the schedule says
	Aside bool  `json:"aside"` // another manager follows the training, and obeys requests to save and stop
}

// Begun says what to do about a step.
type Begun struct {
	Save    bool   `json:"save"`
	Slot    int    `json:"slot"`
	Blocks  bool   `json:"blocks"`            // Stage will wait until it is durable
	Failure *Error `json:"failure,omitempty"` // of an earlier save, to raise once this one is staged
}

// Stage hands over the state. Its tensors lie in the slot's buffer; or, if that is too small, in
// the request's input, which the runner then reads until the save is durable.
type Stage struct {
	Entries  map[string]StateEntry `json:"entries"`
	Tensors  []StateTensor         `json:"tensors"`
	Streamed bool                  `json:"streamed"`
	Blocked  float64               `json:"blocked"`           // seconds, so far
	Problem  string                `json:"problem,omitempty"` // why the rank has nothing to give
}

// StateEntry is an entry's structure and plain values.
type StateEntry struct {
	JSON   json.RawMessage `json:"json"`
	Adapts bool            `json:"adapts,omitempty"` // if ranks differ, one of another world may take any's
}

// StateTensor is a rank's array in C order, or its shard of one.
type StateTensor struct {
	Name      string  `json:"name"`
	Type      string  `json:"type"`
	ItemBytes int64   `json:"item_bytes"`
	Shape     []int64 `json:"shape"`
	Whole     []int64 `json:"whole,omitempty"`
	Offset    []int64 `json:"offset,omitempty"`
	Adapts    bool    `json:"adapts,omitempty"`
	At        int64   `json:"at"` // in the buffer, input or output
	// Served is the ID of the tensor whose rows these are. The runner moves them itself. So that a save has them as of its step,
	// the ranks must meet before Stage, and after it.
	Served int64 `json:"served,omitempty"`
}

// Latest is the newest checkpoint in storage.
type Latest struct {
	Step int64  `json:"step"`
	Path string `json:"path"`
}

// Restore starts a load: of a path, or else of the manager's newest checkpoint.
type Restore struct {
	Path    string `json:"path"`
	Workdir string `json:"workdir"`
	// For an encoder: the role that has handed it over, and as which step.
	From string `json:"from,omitempty"`
	Step int64  `json:"step,omitempty"`
}

// Offer is a checkpoint as one rank sees it.
type Offer struct {
	Name     string                   `json:"name"`               // for people
	Manifest string                   `json:"manifest,omitempty"` // its location, if it is in storage
	Bytes    int64                    `json:"bytes"`
	Step     int64                    `json:"step"`
	Ranks    int                      `json:"ranks"`
	Entries  map[string]OfferedEntry  `json:"entries"`
	Tensors  map[string]OfferedTensor `json:"tensors"`
}

// OfferedEntry has a value, or says why this rank can have none.
type OfferedEntry struct {
	JSON    json.RawMessage `json:"json,omitempty"`
	Problem string          `json:"problem,omitempty"`
}

// OfferedTensor describes the whole of a tensor, or says why this rank cannot have it.
type OfferedTensor struct {
	Type      string  `json:"type,omitempty"`
	ItemBytes int64   `json:"item_bytes,omitempty"`
	Shape     []int64 `json:"shape"`
	Sharded   bool    `json:"sharded,omitempty"`
	Common    bool    `json:"common,omitempty"` // all ranks had the same
	Digest    uint64  `json:"digest"`           // differs between tensors whose content does
	Problem   string  `json:"problem,omitempty"`
}

// Want says what the rank will read. If any rank cannot have that, or has a problem, all get the error.
type Want struct {
	Tensors []StateTensor `json:"tensors"`
	Problem string        `json:"problem,omitempty"`
}

// Direct is a wanted tensor that lies in the rank's own buffer, the same one for all, to be copied
// from there while the runner checks it. If it is damaged, Fetch writes over it.
type Direct struct {
	Tensor int   `json:"tensor"`
	Slot   int   `json:"slot"`
	At     int64 `json:"at"`
}

// Fetch has the runner write the wanted tensors in a range, apart from the direct ones, to the request's output.
type Fetch struct {
	From int `json:"from"`
	To   int `json:"to"`
}
