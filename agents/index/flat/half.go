package flat

import "math"

const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	halfOverflow = 65520 // Halfway from the largest float16 to the next power of two.
	fullInfinity = 0x7f800000
	extraBits    = 23 - 10 // The fraction bits that a float32 has over a float16.
)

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
