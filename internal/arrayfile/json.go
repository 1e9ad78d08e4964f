package arrayfile

import (
	"fmt"
	"math"
	"strconv"
)

// AppendJSON appends little-endian, C-ordered values as nested arrays. A float has the fewest digits
// that give it back in its own type, or is "NaN", "Infinity" or "-Infinity". A complex number is [re, im].
func AppendJSON(to []byte, a Array, data []byte) ([]byte, error) {
	e, size, err := a.measure()
	switch {
	case err != nil:
		return to, err
	case e.kind == opaque:
		return to, fmt.Errorf("%s cannot be written as JSON; use safetensors", a.Type)
	case size != int64(len(data)):
		return to, fmt.Errorf("%.200s takes %d bytes, not %d", a, size, len(data))
	}
	return appendNested(to, e, a.Shape, data), nil
}

func appendNested(to []byte, e element, shape []int64, data []byte) []byte {
	if len(shape) == 0 {
		return appendValue(to, e, data)
	}
	to = append(to, '[')
	each := int64(len(data)) / max(shape[0], 1)
	for i := range shape[0] {
		if i > 0 {
			to = append(to, ',')
		}
		to = appendNested(to, e, shape[1:], data[i*each:][:each])
	}
	return append(to, ']')
}

func appendValue(to []byte, e element, data []byte) []byte {
	switch e.kind {
	case boolean:
		return strconv.AppendBool(to, data[0] != 0)
	case unsigned:
		return strconv.AppendUint(to, e.bits(data), 10)
	case signed:
		return strconv.AppendInt(to, int64(e.bits(data)), 10)
	case complexPair:
		return appendNested(to, e.part(), []int64{2}, data)
	}
	return appendFloat(to, e, e.bits(data))
}

func appendFloat(to []byte, e element, bits uint64) []byte {
	value, width := e.value(bits), 64
	switch {
	case math.IsNaN(value):
		return append(to, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(to, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(to, `"-Infinity"`...)
	case value == 0:
	case e.bytes == 4:
		width = 32
	case e.bytes == 2:
		value = math.Copysign(shortest(e, bits&0x7fff), value)
	}
	format := byte('f')
	if size := math.Abs(value); size != 0 && size < 1e-6 || size >= 1e21 { // as encoding/json chooses
		format = 'e'
	}
	return strconv.AppendFloat(to, value, format, -1, width)
}

// shortest returns the decimal of fewest digits that rounds to a positive 16-bit float, a width that strconv lacks.
func shortest(e element, bits uint64) float64 {
	value, below, above := e.value(bits), e.value(bits-1), e.value(bits+1)
	if math.IsInf(above, 1) {
		above = 2*value - below
	}
	low, high := (below+value)/2, (value+above)/2
	// At a power of two the interval is lopsided, so the decimal nearest its middle may fit when that nearest the value does not.
	nearby := [2]float64{value, (low + high) / 2}
	var scratch [32]byte
	for decimals := 0; ; decimals++ {
		for _, near := range nearby {
			decimal, _ := strconv.ParseFloat(string(strconv.AppendFloat(scratch[:0], near, 'e', decimals, 64)), 64)
			if low < decimal && decimal < high || bits%2 == 0 && (decimal == low || decimal == high) {
				return decimal
			}
		}
	}
}
