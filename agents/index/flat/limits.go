package flat

import "math"

const (
	// quantizedLength is the length that sift scales every vector to. Then no element overflows 16
	// bits, and no sum of products 32.
	quantizedLength = 32000
	// Within these, nothing overflows in sift's test or in a score.
	widestSift  = 1 << 13
	longestSift = 0x1p40
	// Shorter rows are scaled as if they were this long.
	shortestSift = 0x1p-100
	// underflow is more than all that can be lost to such rows and to subnormal numbers.
	underflow = 0x1p-56
)

// limits are sift's test for one query. Given the product of the quantized query and row, the row is
// ruled out if norm*(product*unit - offset - slope*norm) < floor.
type limits struct{ unit, offset, slope, floor float64 }

// limits rules out only rows that are sure to score worse than bound.
//
// Quantizing moves each element by at most a half, so each vector by sqrt(dim)/2. A float32 sum is
// off by at most dim/2^24. Both errors are relative to the vectors' lengths, and both have room for
// the few roundings around them. Far from the origin they dwarf the differences between scores, and
// sift leaves the decision to scan.
func (t *Table) limits(q query, bound float32) limits {
	if q.length > longestSift {
		return limits{floor: math.Inf(-1)}
	}
	quantizing, summing := 1.01*math.Sqrt(float64(t.dim))/quantizedLength, float64(t.dim+16)*0x1p-23
	l := limits{unit: q.length / (quantizedLength * quantizedLength), offset: -(quantizing + summing) * q.length}
	switch t.metric {
	case InnerProduct:
		l.floor = float64(bound)
	case Cosine:
		l.offset += float64(bound) * q.length
	case L2:
		l.slope = (1 - summing) / 2
		l.floor = l.slope*q.length*q.length - float64(bound)/2
	}
	l.floor -= math.Abs(l.floor)*0x1p-22 + underflow
	return l
}

// panelLimits has the limits of a panel's queries, field by field.
type panelLimits [4 * panelQueries]float32

func (p *panelLimits) set(q int, l limits) {
	for i, field := range [...]float64{l.unit, l.offset, l.slope, l.floor} {
		p[i*panelQueries+q] = float32(field)
	}
}
