// Package spans divides a count of things into half-open ranges.
package spans

import (
	"iter"
	"math/bits"
)

// Of yields the ranges of a size that make up a total. The last may be shorter.
func Of(total, size int64) iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for from := int64(0); from < total && yield(from, min(from+size, total)); {
			from += size
		}
	}
}

// Cut returns where a part starts, of so many even ones. It does not overflow.
func Cut[N int64 | uint64](total N, part, parts int) N {
	high, low := bits.Mul64(uint64(total), uint64(part))
	start, _ := bits.Div64(high, low, uint64(parts))
	return N(start)
}
