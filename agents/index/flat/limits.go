package flat

import "math"

const (
	// Within these, nothing overflows in sift or in a score, and the errors below are bounds.
	widestSift  = 1 << 13
	longestSift = 0x1p60
	// underflow is more than all that can be lost to subnormal numbers.
	underflow = 0x1p-80
)

// limits gives sift's test for a query: a row with dot - slope*norm < floor is sure to score worse
// than bound.
//
// A float32 sum of n products, in any order, is off by at most about n/2^24 of the product of the
// two lengths. The margin covers that for both sift and scan, and the few roundings around them.
// For L2 it grows with the squared lengths, so far from the origin sift rules out less, and scan,
// which subtracts first, decides.
func (t *Table) limits(q query, bound float32) (floor, slope float32) {
	if q.length > longestSift {
		return float32(math.Inf(-1)), 0
	}
	margin := float64(t.dim+16) * 0x1p-23
	var f, s float64
	switch t.metric {
	case InnerProduct:
		f, s = float64(bound), -margin*q.length
	case Cosine:
		s = (float64(bound) - margin) * q.length
	case L2:
		s = (1 - margin) / 2
		f = s*q.length*q.length - float64(bound)/2
	}
	return float32(f - math.Abs(f)*0x1p-22 - underflow), float32(s)
}
