package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/testkit"
)

var divisors = []int{1, 2, 3, 7, 1000, 1<<24 + 1, math.MaxInt}

// specials are the bit patterns at the edges of a type, with both signs.
func specials(t Type) []uint64 {
	sign := uint64(1) << (8*t.Size() - 1)
	values := []uint64{0, 1, 2, 3, sign - 1}
	if fractionBits, ok := map[Type]int{Float16: 10, BFloat16: 7, Float32: 23, Float64: 52}[t]; ok {
		normal := uint64(1) << fractionBits
		infinity, one := sign-normal, sign/2-normal
		values = append(values, normal-1, normal, one-normal, one, one+1,
			infinity-1, infinity, infinity+1, infinity+normal/2)
	}
	for _, v := range values {
		values = append(values, sign|v)
	}
	return values
}

// guarded surrounds a copy of data with bytes that no kernel may change.
func guarded(data []byte, offset int) (whole, inner []byte) {
	guard := bytes.Repeat([]byte{0xa5}, 2*vectorBytes+offset)
	whole = slices.Concat(guard, data, guard)
	return whole, whole[len(guard):][:len(data)]
}

func requireReduceMatches(t require.TestingT, typ Type, a, b []byte, offset int) {
	for op := range opCount {
		want := make([]byte, len(a))
		portable[typ].reduce(op, want, a, b)
		for target, name := range []string{"a", "b", "a third slice"} {
			contents := [][]byte{a, b, make([]byte, len(a))}
			var wholes, operands [3][]byte
			for i := range contents {
				wholes[i], operands[i] = guarded(contents[i], offset*(i+1))
			}
			Reduce(op, typ, operands[target], operands[0], operands[1])
			contents[target] = want
			for i := range contents {
				wantWhole, _ := guarded(contents[i], offset*(i+1))
				require.Equal(t, wantWhole, wholes[i], "op %d on %s into %s", op, typ, name)
			}
		}
	}
}

func requireDivideMatches(t require.TestingT, typ Type, data []byte, offset int) {
	for _, n := range divisors {
		wantWhole, want := guarded(data, offset)
		gotWhole, got := guarded(data, offset)
		portable[typ].divide(want, n)
		Divide(typ, got, n)
		require.Equal(t, wantWhole, gotWhole, "%s / %d", typ, n)
	}
}

func TestSIMDMatchesPortableOnEveryPairOfSpecials(t *testing.T) {
	for typ := range typeCount {
		var a, b []byte
		values := specials(typ)
		for _, v := range values {
			a = append(a, bytes.Repeat(encode(typ, v), len(values))...)
			b = append(b, encode(typ, values...)...)
		}
		requireReduceMatches(t, typ, a, b, 0)
		requireDivideMatches(t, typ, b, 0)
	}
}

func TestSIMDMatchesPortableAroundLoopBoundaries(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for typ := range typeCount {
		for vectors := range 10 {
			for extra := -1; extra <= 1; extra++ {
				size := max(0, vectors*vectorBytes+extra*typ.Size())
				a, b := make([]byte, size), make([]byte, size)
				_, _ = random.Read(a)
				_, _ = random.Read(b)
				requireReduceMatches(t, typ, a, b, vectors)
				requireDivideMatches(t, typ, a, vectors)
			}
		}
	}
}

func TestSIMDMatchesPortableOnEveryHalf(t *testing.T) {
	every := make([]uint64, 1<<16)
	for i := range every {
		every[i] = uint64(i)
	}
	a := encode(Uint16, every...)
	neighbours := slices.Concat(a[2:], a[:2]) // The sum of two neighbours is a tie.
	for _, typ := range []Type{Float16, BFloat16} {
		requireReduceMatches(t, typ, a, neighbours, 1)
		requireDivideMatches(t, typ, a, 1)
	}
}

func TestSIMDMatchesPortableOnMixedValues(t *testing.T) {
	testkit.Property(t, 200, func(t *rapid.T) {
		typ := Type(rapid.IntRange(0, int(typeCount)-1).Draw(t, "type"))
		count := rapid.IntRange(0, 10*vectorBytes/typ.Size()).Draw(t, "count")
		offset := rapid.IntRange(0, vectorBytes).Draw(t, "offset")
		values := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(specials(typ)), rapid.Uint64()), count, count)
		a, b := encode(typ, values.Draw(t, "a")...), encode(typ, values.Draw(t, "b")...)
		requireReduceMatches(t, typ, a, b, offset)
		requireDivideMatches(t, typ, a, offset)
	})
}
