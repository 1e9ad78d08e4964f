package arrayfile

import (
	"encoding/binary"
	"math"
	"slices"
)

// bits returns the little-endian value that data starts with, its sign extended if it is a signed integer.
func (e element) bits(data []byte) uint64 {
	var bits uint64
	switch e.bytes {
	case 1:
		bits = uint64(data[0])
	case 2:
		bits = uint64(binary.LittleEndian.Uint16(data))
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(data))
	default:
		bits = binary.LittleEndian.Uint64(data)
	}
	switch e.kind {
	case boolean:
		return min(bits, 1)
	case signed:
		unused := 64 - 8*e.bytes
		return uint64(int64(bits<<unused) >> unused)
	}
	return bits
}

func (e element) put(into []byte, bits uint64) {
	switch e.bytes {
	case 1:
		into[0] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(into, uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(into, uint32(bits))
	default:
		binary.LittleEndian.PutUint64(into, bits)
	}
}

// value is for real types. It is exact for all but the 64-bit integers.
func (e element) value(bits uint64) float64 {
	switch {
	case e.kind != floating:
		return float64(int64(bits))
	case e.bytes == 8:
		return math.Float64frombits(bits)
	case e.bytes == 4:
		return float64(math.Float32frombits(uint32(bits)))
	case e == bfloat16:
		return float64(math.Float32frombits(uint32(bits << 16)))
	}
	// Moved to a float64's places, a float16 is off only by the exponents' biases.
	sign, magnitude := bits>>15<<63, bits&0x7fff
	switch {
	case magnitude >= 0x7c00:
		return math.Float64frombits(sign | 0x7ff<<52 | magnitude<<42)
	case magnitude >= 0x0400:
		return math.Float64frombits(sign | (magnitude<<42 + (1023-15)<<52))
	}
	return math.Float64frombits(sign | math.Float64bits(float64(magnitude)*0x1p-24))
}

// encode is for float types. Those of 16 bits take only whole numbers that fit, as nothing else widens to them.
func (e element) encode(value float64) uint64 {
	switch {
	case e.bytes == 8:
		return math.Float64bits(value)
	case e.bytes == 4:
		return uint64(math.Float32bits(float32(value)))
	case e == bfloat16:
		return uint64(math.Float32bits(float32(value)) >> 16)
	case value == 0:
		return 0
	}
	return math.Float64bits(value)>>63<<15 | (math.Float64bits(math.Abs(value))-(1023-15)<<52)>>42
}

// widen converts between two different types for which Lossless holds.
func widen(into []byte, to element, data []byte, from element) {
	stride := to.bytes
	if from.kind == complexPair {
		stride /= 2
	} else if to.kind == complexPair {
		clear(into)
	}
	from, to = from.part(), to.part()
	for ; len(data) > 0; data, into = data[from.bytes:], into[stride:] {
		bits := from.bits(data)
		if to.kind == floating {
			bits = to.encode(from.value(bits))
		}
		to.put(into, bits)
	}
}

func swapBytes(data []byte, e element) {
	for number := range slices.Chunk(data, int(e.part().bytes)) {
		slices.Reverse(number)
	}
}
