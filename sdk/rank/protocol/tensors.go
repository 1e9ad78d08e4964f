package protocol

import "fmt"

// TensorRequest is a call on a served tensor. It has exactly one of the pointers.
// Those marked collective must be made by all of the role's ranks, in the same order.
type TensorRequest struct {
	Tensor  int64   `json:"tensor"` // its ID
	Timeout float64 `json:"timeout"`
	// Problem says why this rank cannot take part in a collective call. All ranks then fail with it.
	Problem string `json:"problem,omitempty"`

	Open     *OpenTensor `json:"open,omitempty"`     // collective; gives Tensor, and each rank a hold on it
	Filled   *struct{}   `json:"filled,omitempty"`   // collective; must follow an Open that gave Unfilled
	Attach   *string     `json:"attach,omitempty"`   // waits for a name; gives Tensor, and a hold on it
	Describe *struct{}   `json:"describe,omitempty"` // gives Tensor
	Release  *struct{}   `json:"release,omitempty"`  // gives up a hold
	Delete   *struct{}   `json:"delete,omitempty"`   // frees it, whoever holds it
	Meet     *string     `json:"meet,omitempty"`     // collective; returns when all have given the same text
	Step     *SparseStep `json:"step,omitempty"`     // collective
	Load     *TensorFile `json:"load,omitempty"`     // collective
	Save     *TensorFile `json:"save,omitempty"`     // collective
}

// OpenTensor creates a tensor of zeros, or attaches to the one that has the name.
type OpenTensor struct {
	Name       string    `json:"name"` // may be empty
	Type       string    `json:"type"`
	Shape      []int64   `json:"shape"`
	Persistent bool      `json:"persistent"`
	Torch      bool      `json:"torch"` // how those who attach by name alone are to read it
	Fills      bool      `json:"fills"` // the ranks fill a new one, and until then nobody can attach
	Partition  Partition `json:"partition"`
	Purpose    string    `json:"purpose"` // starts the name under which an unnamed one is listed
}

// Partition says which rows lie on which node. At most one field is set; with none, ranges are even.
type Partition struct {
	Bounds []int64       `json:"bounds,omitempty"` // from 0 to the number of rows, with one range for each node
	DGL    *DGLPartition `json:"dgl,omitempty"`
	Like   int64         `json:"like,omitempty"` // the ID of a tensor with as many rows
}

// DGLPartition is a type's rows in a graph that DGL has partitioned.
type DGLPartition struct {
	Config   string `json:"config"` // the JSON file's content
	NodeType string `json:"node_type"`
	EdgeType string `json:"edge_type"`
}

// Tensor is a served tensor as one rank sees it. Ranges of rows are half-open.
type Tensor struct {
	ID       int64    `json:"id"`
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Shape    []int64  `json:"shape"`
	Torch    bool     `json:"torch"`
	Bounds   []int64  `json:"bounds"`
	Local    [2]int64 `json:"local"` // on the rank's node
	Own      [2]int64 `json:"own"`   // the rank's share when its role divides all rows, local as far as can be
	Unfilled bool     `json:"unfilled,omitempty"`
}

// SparseStep updates the rows of some embeddings for which any rank has a gradient.
type SparseStep struct {
	Update     SparseUpdate `json:"update"`
	Embeddings []Gradients  `json:"embeddings"`
}

// SparseUpdate is an optimizer's rule, with its settings.
type SparseUpdate struct {
	Rule  string  `json:"rule"` // sgd, adagrad or adam
	Rate  float64 `json:"rate"`
	Beta1 float64 `json:"beta1"`
	Beta2 float64 `json:"beta2"`
	Eps   float64 `json:"eps"`
	Sum   bool    `json:"sum"` // of an id's gradients, and not their mean
}

// Gradients lie in the request's input: so many 64-bit ids, and as many rows of float32.
type Gradients struct {
	Weight int64 `json:"weight"`
	// State has the IDs of tensors that are placed like the weight. Adagrad has its sum of
	// squares; Adam its two moments, and an int64 count of steps for each row.
	State    []int64 `json:"state"`
	Count    int64   `json:"count"`
	IDsAt    int64   `json:"ids_at"`
	ValuesAt int64   `json:"values_at"`
}

// TensorFile is a .npy or safetensors file, on a disk or in S3.
type TensorFile struct {
	Path      string            `json:"path"`
	Key       string            `json:"key"` // within a safetensors file
	Workdir   string            `json:"workdir"`
	Variables map[string]string `json:"variables"` // the rank's environment, for S3
}

// RowAction is what is done with rows.
type RowAction uint8

// The actions. Where an id is repeated, the last write wins and all adds count.
const (
	ReadRows RowAction = iota
	WriteRows
	AddRows
	rowActions
)

// Rows is a call on Count rows of a tensor: from First on, or those that are Listed.
// The input has any list, as 64-bit ids, and then any values. The output has the rows read.
type Rows struct {
	Action RowAction
	Listed bool
	Tensor int64
	First  int64
	Count  int64
}

// Append encodes the body.
func (r Rows) Append(to []byte) []byte {
	var listed byte
	if r.Listed {
		listed = 1
	}
	return AppendWords(append(to, byte(r.Action), listed), uint64(r.Tensor), uint64(r.First), uint64(r.Count))
}

// ParseRows decodes a body.
func ParseRows(body []byte) (Rows, error) {
	d := decoder{rest: body}
	action, listed := RowAction(d.byte()), d.byte()
	r := Rows{Action: action, Listed: listed == 1, Tensor: int64(d.word()), First: int64(d.word()), Count: int64(d.size())}
	if action >= rowActions || listed > 1 {
		return r, fmt.Errorf("%w: no such call on rows", ErrMalformed)
	}
	return r, d.finish("call on rows")
}
