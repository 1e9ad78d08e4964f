package job

import "time"

// TensorShard is one node's part of a served tensor. Each record replaces the one
// before with the same ID from that node and attempt.
type TensorShard struct {
	ID         int64   `json:"id"`   // the tensor's, within its attempt
	Name       string  `json:"name"` // no two live tensors have the same
	Type       string  `json:"type"`
	Shape      []int64 `json:"shape"` // of the whole
	Persistent bool    `json:"persistent,omitempty"`

	FirstRow int64 `json:"first_row"`
	Rows     int64 `json:"rows"`
	Bytes    int64 `json:"bytes"`

	// What it has served so far, to any node. Adds and gradients count as written.
	ReadBytes    int64 `json:"read_bytes"`
	WrittenBytes int64 `json:"written_bytes"`

	Freed bool      `json:"freed,omitempty"`
	At    time.Time `json:"at"`
}

// TensorRows are some rows of a served tensor, little-endian and in C order.
type TensorRows struct {
	Type  string  `json:"type"`
	Shape []int64 `json:"shape"` // the first length is the number of these rows
	Data  []byte  `json:"data"`
}

// RowQuery picks a live tensor's rows: those with the IDs, or if there are none, from Start to before Stop.
type RowQuery struct {
	Name  string  `json:"name"`
	IDs   []int64 `json:"ids,omitempty"`
	Start int64   `json:"start,omitempty"`
	Stop  *int64  `json:"stop,omitempty"` // nil is the tensor's end
}

// MaxRowQueryBytes bounds the rows of one query, which pass through the server.
const MaxRowQueryBytes = 4 << 20
