package job

import "time"

// Shuffle is how far one node has got with one round of a shuffle. Each record
// replaces the one before with the same role and name from that node and attempt.
type Shuffle struct {
	Role  string       `json:"role"`
	Name  string       `json:"name"` // the same on all nodes, such as "dataset 1/3"
	Phase ShufflePhase `json:"phase"`
	// Done counts up to Total within a phase: bytes of files while surveying, and then records.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`

	ReadRecords     int64 `json:"read_records"`
	ReadBytes       int64 `json:"read_bytes"`
	SentBytes       int64 `json:"sent_bytes"`       // to other nodes
	ReceivedRecords int64 `json:"received_records"` // for its ranks, from any node
	ReceivedBytes   int64 `json:"received_bytes"`
	SpilledBytes    int64 `json:"spilled_bytes"`

	Throttled bool      `json:"throttled,omitempty"`
	StartedAt time.Time `json:"started_at"`
	At        time.Time `json:"at"`
	Error     string    `json:"error,omitempty"`
}

// ShufflePhase is what a node is doing in a round.
type ShufflePhase string

// A round either surveys, or exchanges and then orders. It ends in one of the last three.
const (
	ShuffleSurveying  ShufflePhase = "surveying"
	ShuffleExchanging ShufflePhase = "exchanging"
	ShuffleOrdering   ShufflePhase = "ordering"
	ShuffleDone       ShufflePhase = "done"
	ShuffleFailed     ShufflePhase = "failed"
	ShuffleAbandoned  ShufflePhase = "abandoned" // it was prepared in the background, and then not needed
)
