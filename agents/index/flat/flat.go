// Package flat finds the exact nearest neighbours among one node's vectors.
package flat

import "math"

// Metric says how a query scores a vector.
type Metric string

// The metrics.
const (
	InnerProduct Metric = "ip"
	Cosine       Metric = "cosine"
	L2           Metric = "l2"
)

// Hit is a vector that a search found.
type Hit struct {
	ID    int64
	Score float32
}

type kernels struct {
	widen       func([]float32, []byte)
	narrow      func([]byte, []float32)
	firstBeyond func([]float32, float32) int
}

var best = &kernels{widen, narrow, firstBeyond}

// Table is immutable and safe for concurrent searches.
type Table struct {
	metric  Metric
	dim     int
	half    bool
	ids     []int64
	vectors []byte
}

// New borrows ids and vectors.
func New(metric Metric, dim int, half bool, ids []int64, vectors []byte) *Table {
	return &Table{metric, dim, half, ids, vectors}
}

// Search returns min(k, rows) hits for each query, best first, one query after another.
func (t *Table) Search(queries []float32, k, _ int) []Hit {
	k = min(k, len(t.ids))
	var hits []Hit
	row := make([]float32, t.dim)
	for ; k > 0 && len(queries) > 0; queries = queries[t.dim:] {
		q, found, size := queries[:t.dim], top{t.metric.order(), make([]Hit, 0, k)}, len(t.vectors)/len(t.ids)
		for i, id := range t.ids {
			Decode(row, t.vectors[i*size:][:size], t.half)
			score := dot(q, row)
			if t.metric == L2 {
				score = distance(q, row)
			} else if t.metric == Cosine && score != 0 {
				score /= float32(math.Sqrt(float64(dot(q, q)) * float64(dot(row, row))))
			}
			found.offer(Hit{id, score})
		}
		found.sort()
		hits = append(hits, found.hits...)
	}
	return hits
}
