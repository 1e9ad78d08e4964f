package protocol

import "math"

// IndexRequest is a call on an index. It has exactly one of the pointers.
// Those marked collective must be made by all of the role's ranks, in the same order.
//
// A trainer's refresh is a Poll, and only if that says so, Advance until it is done.
type IndexRequest struct {
	Handle  int     `json:"handle"` // as Open or OpenStored gave it
	Timeout float64 `json:"timeout"`

	Open       *IndexSpec `json:"open,omitempty"`        // gives a handle
	OpenStored *IndexSpec `json:"open_stored,omitempty"` // of the version at its Path; gives a handle
	Describe   *struct{}  `json:"describe,omitempty"`    // gives the IndexVersion in use, or null
	Close      *struct{}  `json:"close,omitempty"`       // ends the role's part in the cycle, or lets go of a stored version

	Advance *struct{}     `json:"advance,omitempty"` // collective; gives Advanced
	Handed  *Handed       `json:"handed,omitempty"`
	Restore *IndexRestore `json:"restore,omitempty"` // collective; gives IndexVersion, or null

	Next    *struct{} `json:"next,omitempty"`    // collective; gives Build, or null when the trainers have finished
	Add     *Vectors  `json:"add,omitempty"`     // gives whether the build is still wanted
	Publish *int64    `json:"publish,omitempty"` // collective, of a build's serial; gives the same

	Search *Search  `json:"search,omitempty"`
	Fetch  *Vectors `json:"fetch,omitempty"` // writes the ids' vectors
	Dump   *Vectors `json:"dump,omitempty"`  // writes all ids and vectors of the version with the serial; gives false if that is gone
}

// IndexSpec is an index's settings. The path is as the user spelled it.
type IndexSpec struct {
	Name            string            `json:"name"`
	Dim             int64             `json:"dim"`
	Type            string            `json:"type"`   // float32 or float16
	Metric          string            `json:"metric"` // ip, cosine or l2
	Count           *int64            `json:"count"`
	MaxStaleSteps   int64             `json:"max_stale_steps"`
	MinStepsBetween int64             `json:"min_steps_between"`
	Path            string            `json:"path"`
	Workdir         string            `json:"workdir"`
	Variables       map[string]string `json:"variables"` // the rank's environment, for S3
}

// IndexVersion is a version that is stored, and in the runners' memory.
type IndexVersion struct {
	Index       string `json:"index"`
	Serial      int64  `json:"serial"` // rises with each build and each load of the attempt
	Number      int64  `json:"number"`
	Attempt     int    `json:"attempt"`
	BuiltAtStep int64  `json:"built_at_step"`
	Vectors     int64  `json:"vectors"`
	Dim         int64  `json:"dim"`
	Metric      string `json:"metric"`
	// Manifest is its location. Any checkpoint with this text in an entry keeps the version from being collected.
	Manifest string `json:"manifest"`
}

// Advanced is what a trainer is to do.
type Advanced struct {
	Version *IndexVersion `json:"version"`
	Waited  float64       `json:"waited"` // seconds, since the version before was too stale
	// Hand is a build's serial, or 0. The rank saves its encoder as that step, with a manager for the index, and sends Handed.
	Hand  int64 `json:"hand"`
	Again bool  `json:"again"`
}

// Handed says that the encoder has been staged.
type Handed struct {
	Served []int64 `json:"served"` // the IDs of its served tensors, which builders must not load into
}

// IndexRestore makes a stored version the trainers' own. With no manifest, they have none.
type IndexRestore struct {
	Manifest string `json:"manifest"`
	Number   int64  `json:"number"`
}

// Build is a version to be made. The builders load their encoder with a manager for the index, from the role and the serial.
type Build struct {
	Serial int64   `json:"serial"`
	Number int64   `json:"number"`
	Step   int64   `json:"step"`
	From   string  `json:"from"`
	Served []int64 `json:"served"`
}

// Vectors are so many 64-bit ids and rows of float32, at offsets of the request's input or output.
type Vectors struct {
	Serial    int64 `json:"serial"`
	Count     int64 `json:"count"`
	IDsAt     int64 `json:"ids_at"`
	VectorsAt int64 `json:"vectors_at"`
}

// Search reads so many queries of float32 from the input's start, and writes K float32 scores and 64-bit ids for each.
type Search struct {
	Queries  int64 `json:"queries"`
	K        int64 `json:"k"`
	ScoresAt int64 `json:"scores_at"`
	IDsAt    int64 `json:"ids_at"`
}

// Poll is the start of a trainer's refresh. It is collective.
type Poll struct {
	Handle  int
	Step    int64
	Timeout float64
}

// Append encodes the body.
func (p Poll) Append(to []byte) []byte {
	return AppendWords(to, uint64(p.Handle), uint64(p.Step), math.Float64bits(p.Timeout))
}

// ParsePoll decodes a body.
func ParsePoll(body []byte) (Poll, error) {
	d := decoder{rest: body}
	p := Poll{int(d.size()), int64(d.word()), math.Float64frombits(d.word())}
	return p, d.finish("poll")
}
