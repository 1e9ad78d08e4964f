// Package flat finds the exact nearest neighbours among one node's vectors.
//
// Every score comes from a scan kernel, which takes one query and rounds in one fixed way, so a
// score depends on nothing but the query and the vector. Batches first go through sift, a matrix
// product in 16-bit integers that is several times as fast. Its error is bounded, and it only rules
// out rows that cannot rank.
package flat

import "math"

// Metric says how a query scores a vector.
type Metric string

// The metrics. A score that overflows to NaN ranks last.
const (
	InnerProduct Metric = "ip"
	Cosine       Metric = "cosine" // 0 for a zero vector or query.
	L2           Metric = "l2"     // The squared distance, smallest first.
)

// Hit is a vector that a search found.
type Hit struct {
	ID    int64
	Score float32
}

// widestSIMD is the width beyond which one group of rows would keep a kernel from preemption for too long.
const widestSIMD = 1 << 16

// Table is immutable and safe for concurrent searches.
type Table struct {
	kernels  *kernels
	scan     scanFunc
	quantize quantizeFunc
	metric   Metric
	dim      int
	half     bool
	rowBytes int
	ids      []int64
	vectors  []byte
	// The kernels read whole groups and whole vectors. They may do so in place in the first bodyRows
	// rows; tail is a padded copy of the few others.
	bodyRows int
	tail     []byte
	// norms has each row's length, with 1 in place of 0 for the cosine.
	norms    []float32
	siftable bool
}

// New borrows ids and vectors, which are row-major, as Encode writes them. It reads every vector once.
func New(metric Metric, dim int, half bool, ids []int64, vectors []byte) *Table {
	if dim > widestSIMD {
		return portable.newTable(metric, dim, half, ids, vectors)
	}
	return best.newTable(metric, dim, half, ids, vectors)
}

func (k *kernels) newTable(metric Metric, dim int, half bool, ids []int64, vectors []byte) *Table {
	t := &Table{
		kernels: k, scan: k.scans[metric][0], quantize: k.quantizers[0], metric: metric, dim: dim, half: half,
		rowBytes: dim * elementBytes(half), ids: ids, vectors: vectors,
		norms:    make([]float32, len(ids)+groupRows+lanes),
		siftable: k.sift != nil && dim <= widestSift,
	}
	if half {
		t.scan, t.quantize = k.scans[metric][1], k.quantizers[1]
	}

	overread := roundUp(dim, 2*lanes) - dim
	t.bodyRows = max(0, len(ids)-roundUp(overread, dim)/dim) / groupRows * groupRows
	t.tail = make([]byte, roundUp(len(ids)-t.bodyRows, groupRows)*t.rowBytes+overread*elementBytes(half))
	copy(t.tail, vectors[t.bodyRows*t.rowBytes:len(ids)*t.rowBytes])

	scratch := make([]float32, dim)
	for row := range ids {
		stored := vectors[row*t.rowBytes:][:t.rowBytes]
		values := view[float32](stored)
		if half {
			k.decode(scratch, stored, true)
			values = scratch
		}
		length := math.Sqrt(squaredLength(values))
		if metric == Cosine && length == 0 {
			length = 1
		}
		t.norms[row], t.siftable = float32(length), t.siftable && length <= longestSift
	}
	return t
}

// pairs is the width of a quantized row, in pairs of elements.
func (t *Table) pairs() int { return (t.dim + 1) / 2 }

// squaredLength is the same on every processor: its products are exact, fused or not.
func squaredLength(v []float32) float64 {
	var a, b, c, d float64
	for ; len(v) >= 4; v = v[4:] {
		w, x, y, z := float64(v[0]), float64(v[1]), float64(v[2]), float64(v[3])
		a, b, c, d = a+w*w, b+x*x, c+y*y, d+z*z
	}
	for _, x := range v {
		a += float64(x) * float64(x)
	}
	return (a + b) + (c + d)
}
