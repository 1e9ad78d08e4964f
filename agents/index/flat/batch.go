package flat

import "math"

// fewestSifted is how many queries a panel needs to be faster than a scan for each.
const fewestSifted = 6

// batch is queries laid out for the kernels. The workers share it.
type batch struct {
	queries []query
	// The first sifted queries are also quantized into panels: pair by pair, panelQueries side by side.
	sifted int
	panels []int16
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
	if odd := n % panelQueries; odd < fewestSifted {
		b.sifted -= odd
	}
	b.panels = make([]int16, roundUp(b.sifted, panelQueries)*2*t.pairs())
	for i, q := range b.queries[:b.sifted] {
		if q.length == 0 {
			continue
		}
		column, factor := b.panels[2*((i-i%panelQueries)*t.pairs()+i%panelQueries):], quantizedLength/q.length
		for j, v := range q.values[:t.dim] {
			column[(j&^1)*panelQueries+j&1] = int16(math.RoundToEven(float64(v) * factor))
		}
	}
	return b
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
