package kernel

import "math"

// halfFormat is a 16-bit float type, which computes in float32.
type halfFormat struct {
	widen  func(uint16) float32
	narrow func(float32) uint16
}

var (
	float16  = halfFormat{widenFloat16, narrowFloat16}
	bfloat16 = halfFormat{widenBFloat16, narrowBFloat16}
)

func (f halfFormat) reduce(op Op, dst, a, b []byte) {
	out, x, y := elements[uint16](dst), elements[uint16](a), elements[uint16](b)
	var wideX, wideY [64]float32
	for len(out) > 0 {
		n := min(len(out), len(wideX))
		for i := range n {
			wideX[i], wideY[i] = f.widen(x[i]), f.widen(y[i])
		}
		combineFloats(op, wideX[:n], wideX[:n], wideY[:n])
		for i := range n {
			out[i] = f.narrow(wideX[i])
		}
		out, x, y = out[n:], x[n:], y[n:]
	}
}

func (f halfFormat) divide(data []byte, n int) {
	values := elements[uint16](data)
	for i, v := range values {
		values[i] = f.narrow(f.widen(v) / float32(n))
	}
}

const (
	halfNaN         = 0xffff
	halfSign        = 0x8000
	float16Infinity = 0x7c00
	float16Normal   = 0x0400 // The smallest number that is not subnormal.
	float32Infinity = 0x7f800000

	// What a float32 has over a float16.
	extraFractionBits = 23 - 10
	extraExponentBias = (127 - 15) << 23
)

func widenBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

func narrowBFloat16(v float32) uint16 {
	if isNaN(v) {
		return halfNaN
	}
	return uint16(shiftToNearestEven(math.Float32bits(v), 16))
}

func widenFloat16(h uint16) float32 {
	sign, bits := uint32(h&halfSign)<<16, uint32(h&^halfSign)
	switch {
	case bits >= float16Infinity:
		bits = bits<<extraFractionBits | float32Infinity
	case bits >= float16Normal:
		bits = bits<<extraFractionBits + extraExponentBias
	default:
		bits = math.Float32bits(float32(bits) * 0x1p-24)
	}
	return math.Float32frombits(sign | bits)
}

func narrowFloat16(v float32) uint16 {
	sign := uint16(math.Float32bits(v)>>16) & halfSign
	magnitude := math.Abs(float64(v))
	switch {
	case isNaN(v):
		return halfNaN
	case magnitude < 0x1p-14:
		return sign | uint16(math.RoundToEven(magnitude*0x1p24))
	default:
		bits := math.Float32bits(float32(magnitude)) - extraExponentBias
		return sign | uint16(min(shiftToNearestEven(bits, extraFractionBits), float16Infinity))
	}
}

// shiftToNearestEven drops the low bits of a float. A carry out of the fraction raises the
// exponent, which is the right answer up to and including infinity.
func shiftToNearestEven(bits uint32, drop int) uint32 {
	odd := bits >> drop & 1
	return (bits + 1<<(drop-1) - 1 + odd) >> drop
}
