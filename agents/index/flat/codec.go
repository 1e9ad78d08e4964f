package flat

import (
	"math"
	"unsafe"
)

// Encode writes values as a table stores them; float16 rounds to nearest even. It returns the index
// of the first that is NaN or infinite, also by overflowing float16, or -1.
func Encode(into []byte, values []float32, half bool) int {
	return best.encode(into, values, half)
}

// Decode is the inverse of Encode.
func Decode(into []float32, stored []byte, half bool) {
	best.decode(into, stored, half)
}

// piece is how many values go to a kernel at once, since assembly cannot be preempted.
const piece = 1 << 13

func (k *kernels) encode(into []byte, values []float32, half bool) int {
	first := -1
	for at := 0; at < len(values); at += piece {
		part, limit := values[at:min(at+piece, len(values))], float32(math.Inf(1))
		if half {
			limit = halfOverflow
			k.narrow(into[2*at:2*(at+len(part))], part)
		} else {
			copy(view[float32](into[4*at:4*(at+len(part))]), part)
		}
		if below := k.skipBelow(part, limit); first < 0 && below < len(part) {
			first = at + below
		}
	}
	return first
}

func (k *kernels) decode(into []float32, stored []byte, half bool) {
	for at, n := 0, len(stored)/elementBytes(half); at < n; at += piece {
		if end := min(at+piece, n); half {
			k.widen(into[at:end], stored[2*at:2*end])
		} else {
			copy(into[at:end], view[float32](stored[4*at:4*end]))
		}
	}
}

func elementBytes(half bool) int {
	if half {
		return 2
	}
	return 4
}

func skipBelow(values []float32, limit float32) int {
	for i, v := range values {
		if math.Float32bits(v)<<1 >= math.Float32bits(limit)<<1 {
			return i
		}
	}
	return len(values)
}

// view reads bytes in place. The supported processors are little-endian and need no alignment.
func view[T float32 | uint16](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
