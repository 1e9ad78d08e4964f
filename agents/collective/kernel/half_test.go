package kernel

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHalfConversionsOnEveryValue(t *testing.T) {
	t.Run("float16", func(t *testing.T) { checkConversions(t, float16, 10, 15) })
	t.Run("bfloat16", func(t *testing.T) { checkConversions(t, bfloat16, 7, 127) })
}

func checkConversions(t *testing.T, format halfFormat, fractionBits, bias int) {
	infinity := uint16(2*bias+1) << fractionBits
	// valueOf follows the definition of the format, except that infinity is the next power of two.
	valueOf := func(h uint16) float64 {
		exponent, fraction := int(h&^halfSign)>>fractionBits, int(h)%(1<<fractionBits)
		if exponent > 0 {
			fraction += 1 << fractionBits
		}
		return math.Copysign(math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits), float64(int16(h)))
	}
	narrowsTo := func(want uint16, v float32) {
		if got := format.narrow(v); got != want {
			t.Fatalf("%x narrows to %#04x, not %#04x", v, got, want)
		}
	}

	for i := range 1 << 16 {
		h := uint16(i)
		wide := format.widen(h)
		switch magnitude := h &^ halfSign; {
		case magnitude > infinity:
			assert.True(t, isNaN(wide), "%#04x", h)
			narrowsTo(halfNaN, wide)
		case magnitude == infinity:
			assert.True(t, math.IsInf(float64(wide), int(int16(h))), "%#04x", h)
			narrowsTo(h, wide)
		default:
			if math.Float64bits(float64(wide)) != math.Float64bits(valueOf(h)) {
				t.Fatalf("%#04x widens to %x, not %x", h, wide, valueOf(h))
			}
			tie := float32((valueOf(h) + valueOf(h+1)) / 2)
			narrowsTo(h, wide)
			narrowsTo(h, math.Nextafter32(tie, wide))
			narrowsTo(h+h&1, tie)
			narrowsTo(h+1, math.Nextafter32(tie, format.widen(h+1)))
		}
	}
}
