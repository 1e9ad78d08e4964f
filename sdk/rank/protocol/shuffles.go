package protocol

// ShuffleRequest is a call that has to do with shuffles. It has exactly one of the pointers.
// Those marked collective must be made by all of the role's ranks.
type ShuffleRequest struct {
	// Line names a series of rounds, such as a dataset's epochs. All ranks number its rounds alike, from 1.
	// Records on one line must not overlap.
	Line    string  `json:"line"`
	Round   int64   `json:"round"`
	Timeout float64 `json:"timeout"` // for the ranks to arrive, and then for the round once someone waits for it
	Tuning  Tuning  `json:"tuning"`
	// Background has the round throttled until someone hurries it.
	Background bool `json:"background"`
	// Alone makes a line the rank's own, so that nothing on it is collective.
	Alone bool `json:"alone,omitempty"`
	// Problem says why this rank cannot take part. All ranks then fail with it.
	Problem string `json:"problem,omitempty"`

	Records *Records  `json:"records,omitempty"` // collective unless its scope is local; gives Share
	Survey  *Survey   `json:"survey,omitempty"`  // collective; gives Surveyed, and makes the line a dataset's
	Epoch   *Epoch    `json:"epoch,omitempty"`   // collective, on a dataset's line; gives Share
	Rewrite *Rewrite  `json:"rewrite,omitempty"` // collective, on a dataset's line
	Take    *struct{} `json:"take,omitempty"`    // gives the descriptor of the last Share on this connection
	Hurry   *struct{} `json:"hurry,omitempty"`   // takes the throttle off the line's rounds up to this one, on all nodes
	Forget  *struct{} `json:"forget,omitempty"`  // drops a dataset
}

// Tuning changes how a round is carried out, never its result. Zero means the default.
type Tuning struct {
	PackageBytes        int64  `json:"package_bytes"`
	InFlight            int64  `json:"in_flight"` // packages, from each node to each other
	BackgroundBytesPerS int64  `json:"background_bytes_per_s"`
	MemoryBytes         int64  `json:"memory_bytes"`
	SpillDir            string `json:"spill_dir"`
}

// Records are a rank's own, which lie in the request's input.
type Records struct {
	By    string  `json:"by"`    // random, hash or numeric
	Scope string  `json:"scope"` // global or local
	Seed  uint64  `json:"seed"`
	Count int64   `json:"count"`
	Data  Packed  `json:"data"`
	Keys  *Packed `json:"keys,omitempty"`
	// KeyNumbersAt is where the input has the keys as signed 64-bit numbers, instead.
	KeyNumbersAt *int64 `json:"key_numbers_at,omitempty"`
}

// Packed says where an input has strings of bytes, and their offsets in 64 bits, one more than there are strings.
type Packed struct {
	At        int64 `json:"at"`
	Bytes     int64 `json:"bytes"`
	OffsetsAt int64 `json:"offsets_at"`
}

// Share describes a rank's result. Its file has the records' offsets as in Packed; then, if they
// were asked for, each record's 64-bit number in the dataset; and then the records.
type Share struct {
	Records int64 `json:"records"`
	DataAt  int64 `json:"data_at"`
	Bytes   int64 `json:"bytes"` // of the file
}

// Survey finds a dataset's files on the role's nodes, and counts their records.
type Survey struct {
	Patterns    []string          `json:"patterns"`
	Format      string            `json:"format"`
	RecordBytes int64             `json:"record_bytes"`
	Columns     []string          `json:"columns"`
	Label       string            `json:"label"` // anything else that the ranks must agree on
	ForRewrite  bool              `json:"for_rewrite"`
	Workdir     string            `json:"workdir"`
	Variables   map[string]string `json:"variables"` // the rank's environment, for S3
}

// Surveyed describes a dataset.
type Surveyed struct {
	Records int64          `json:"records"`
	Files   []SurveyedFile `json:"files"`
	Header  []byte         `json:"header"` // of CSV or TSV
	Rows    bool           `json:"rows"`   // each record is a Parquet row, in JSON
	Tagged  bool           `json:"tagged"` // which may have types that JSON lacks
}

// SurveyedFile is one of a dataset's files.
type SurveyedFile struct {
	Name        string `json:"name"`
	Fingerprint uint64 `json:"fingerprint"`
}

// Epoch deals a dataset's records out in turn, in an order that depends only on the seed and the number.
type Epoch struct {
	Seed    uint64 `json:"seed"`
	Number  uint64 `json:"number"`
	Skip    int64  `json:"skip"` // so many of the first
	InOrder bool   `json:"in_order"`
	WithIDs bool   `json:"with_ids"`
}

// Rewrite writes a dataset's records to files, in the order of its epoch 0.
type Rewrite struct {
	Seed   uint64 `json:"seed"`
	Out    string `json:"out"`
	Shards int    `json:"shards"`
	Suffix string `json:"suffix"` // of each file's name; by default the extension of CSV, TSV or Parquet
}
