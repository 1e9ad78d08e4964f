package job

import "time"

// IndexVersion is a runner's word on one version of an index, for the registry. Its job, index,
// attempt and number identify it. Each record replaces the one before, except that one which is
// IndexDeleted or IndexDamaged has only an ID and any Error, and that AdoptedAtStep and Waited stay once known.
type IndexVersion struct {
	Job     string     `json:"job"` // that built it; a job may resume with another's
	Index   string     `json:"index"`
	Attempt int        `json:"attempt"`
	Number  int64      `json:"number"`
	State   IndexState `json:"state,omitempty"`

	BuiltAtStep int64  `json:"built_at_step"`
	Weights     string `json:"weights"` // a checksum of the encoder
	Dim         int64  `json:"dim"`
	Type        string `json:"type"`
	Metric      string `json:"metric"`
	Vectors     int64  `json:"vectors"`

	StartedAt     time.Time     `json:"started_at"`
	BuildTime     time.Duration `json:"build_time,omitempty"` // from its weights' hand-over until it was published
	AdoptedAt     time.Time     `json:"adopted_at,omitzero"`
	AdoptedAtStep *int64        `json:"adopted_at_step,omitempty"`
	Waited        time.Duration `json:"waited,omitempty"` // by the trainers, for it

	// Once it is stored, these are as in Checkpoint.
	ID     string   `json:"id,omitempty"`
	Folder string   `json:"folder,omitempty"`
	Path   string   `json:"path,omitempty"`
	Nodes  []string `json:"nodes,omitempty"`
	Bytes  int64    `json:"bytes,omitempty"`

	Error string `json:"error,omitempty"`
}

// IndexState is how far a version has got. The first three last only as long as the attempt that reported them.
type IndexState string

// A version's states.
const (
	IndexBuilding  IndexState = "building"
	IndexReady     IndexState = "ready"   // stored, and waiting for the trainers' next refresh
	IndexServing   IndexState = "serving" // also again, when a job resumes with it
	IndexStored    IndexState = "stored"  // and no longer in use
	IndexFailed    IndexState = "failed"  // it was refused, or could not be stored; its builders may try again
	IndexAbandoned IndexState = "abandoned"
	IndexDamaged   IndexState = "damaged"
	IndexDeleted   IndexState = "deleted"
)

// IndexQuery searches the version that a running job's index is serving.
type IndexQuery struct {
	Index   string      `json:"index"`
	Queries [][]float32 `json:"queries"`
	K       int         `json:"k"`
}

// IndexHits has at most K for each query, the best first.
type IndexHits struct {
	Attempt     int        `json:"attempt"`
	Number      int64      `json:"number"`
	BuiltAtStep int64      `json:"built_at_step"`
	IDs         [][]int64  `json:"ids"`
	Scores      [][]Number `json:"scores"`
}

// MaxIndexHits bounds one IndexQuery's queries times K, since the hits pass through the server.
const MaxIndexHits = 100_000
