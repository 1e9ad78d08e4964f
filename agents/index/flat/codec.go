package flat

import (
	"math"
	"unsafe"
)

const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	fullInfinity = 0x7f800000
	extraBits    = 23 - 10 // The fraction bits that a float32 has over a float16.
)

// Encode writes values as a table stores them; float16 rounds to nearest even. It returns the index
// of the first that is NaN or infinite, also by overflowing float16, or -1.
func Encode(into []byte, values []float32, half bool) int {
	return best.encode(into, values, half)
}

// Decode is the inverse of Encode.
func Decode(into []float32, stored []byte, half bool) {
	if half {
		best.widen(into[:len(stored)/2], stored)
	} else {
		copy(into[:len(stored)/4], view[float32](stored))
	}
}

func (k *kernels) encode(into []byte, values []float32, half bool) int {
	limit := float32(math.Inf(1))
	if half {
		limit = 65520 // Halfway from the largest float16 to the next power of two.
		k.narrow(into[:2*len(values)], values)
	} else {
		copy(view[float32](into[:4*len(values)]), values)
	}
	return k.firstBeyond(values, limit)
}

func firstBeyond(values []float32, limit float32) int {
	for i, v := range values {
		if math.Float32bits(v)<<1 >= math.Float32bits(limit)<<1 {
			return i
		}
	}
	return -1
}

func widen(into []float32, stored []byte) {
	for i, h := range view[uint16](stored) {
		sign, bits := uint32(h&halfSign)<<16, uint32(h&^halfSign)
		switch {
		case bits >= halfInfinity:
			bits = bits<<extraBits | fullInfinity
		case bits >= 1<<10:
			bits = bits<<extraBits + (127-15)<<23
		default:
			bits = math.Float32bits(float32(bits) * 0x1p-24)
		}
		into[i] = math.Float32frombits(sign | bits)
	}
}

func narrow(into []byte, values []float32) {
	out := view[uint16](into)
	for i, v := range values {
		sign, bits := uint16(math.Float32bits(v)>>16)&halfSign, math.Float32bits(v)&^(1<<31)
		switch {
		case bits > fullInfinity:
			bits = halfInfinity | 1<<9
		case bits < (127-14)<<23:
			// The last bit of 0.5 is worth the smallest float16, so the addition rounds for us.
			bits = math.Float32bits(math.Float32frombits(bits)+0.5) - math.Float32bits(0.5)
		default:
			bits += 1<<(extraBits-1) - 1 + bits>>extraBits&1
			bits = min((bits-(127-15)<<23)>>extraBits, halfInfinity)
		}
		out[i] = sign | uint16(bits)
	}
}

// view reads bytes in place. The supported processors are little-endian and need no alignment.
func view[T float32 | uint16](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
