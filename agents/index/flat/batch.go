package flat

import "math"

// batch is queries laid out for the kernels. The workers share it.
type batch struct {
	queries []query
	// The first sifted queries are also in panels: element by element, panelQueries side by side.
	sifted int
	panels []float32
}

type query struct {
	values []float32 // Padded with zeros to whole vectors.
	length float64
}

func (t *Table) newBatch(values []float32) *batch {
	n, padded := len(values)/t.dim, roundUp(t.dim, lanes)
	b, copies := &batch{queries: make([]query, n)}, make([]float32, n*padded)
	for i := range b.queries {
		q := query{values: copies[i*padded:][:padded]}
		copy(q.values, values[i*t.dim:][:t.dim])
		q.length = math.Sqrt(squaredLength(q.values))
		if t.metric == Cosine {
			q.rescale()
		}
		b.queries[i] = q
	}
	if !t.siftable {
		return b
	}

	b.sifted = n
	if odd := n % panelQueries; odd < t.fewestSifted() {
		b.sifted -= odd
	}
	b.panels = make([]float32, roundUp(b.sifted, panelQueries)*t.dim)
	for i, q := range b.queries[:b.sifted] {
		column := b.panels[(i-i%panelQueries)*t.dim+i%panelQueries:]
		for j, v := range q.values[:t.dim] {
			column[j*panelQueries] = v
		}
	}
	return b
}

// fewestSifted is how many queries a panel needs to be faster than a scan for each.
func (t *Table) fewestSifted() int {
	if t.half || t.metric == L2 {
		return 7
	}
	return 10
}

// rescale brings the length just below 1, so that a cosine neither overflows nor underflows on the
// query's account. A power of two does so without rounding.
func (q *query) rescale() {
	if q.length == 0 {
		q.length = 1
		return
	}
	fraction, _ := math.Frexp(q.length)
	factor := fraction / q.length
	for i, v := range q.values {
		q.values[i] = float32(float64(v) * factor)
	}
	q.length = fraction
}
