package kernel

import (
	"math"
	"unsafe"
)

type float interface{ float32 | float64 }

func reduceFloats[T float](op Op, dst, a, b []byte) {
	combineFloats(op, elements[T](dst), elements[T](a), elements[T](b))
}

func combineFloats[T float](op Op, out, x, y []T) {
	switch op {
	case Sum:
		for i := range out {
			out[i] = canonical(x[i] + y[i])
		}
	case Product:
		for i := range out {
			out[i] = canonical(x[i] * y[i])
		}
	case Min:
		for i := range out {
			out[i] = canonical(pick(x[i] < y[i], x[i], y[i]))
		}
	case Max:
		for i := range out {
			out[i] = canonical(pick(x[i] > y[i], x[i], y[i]))
		}
	}
}

func divideFloats[T float](data []byte, n int) {
	values := elements[T](data)
	for i, v := range values {
		values[i] = canonical(v / T(n))
	}
}

// pick stands in for the built-in min and max, which order the zeros as AVX2 does not.
// A NaN in b needs no check: a wins no comparison with it.
func pick[T float](aWins bool, a, b T) T {
	if aWins || isNaN(a) {
		return a
	}
	return b
}

// canonical hides which NaN the processor chose to produce.
func canonical[T float](v T) T {
	if isNaN(v) {
		allSet := uint64(math.MaxUint64)
		return *(*T)(unsafe.Pointer(&allSet))
	}
	return v
}

func isNaN[T float](v T) bool { return v != v } //nolint:gocritic // Only a NaN differs from itself.
