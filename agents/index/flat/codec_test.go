package flat

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func halfValue(bits int) float32 {
	if bits < 1<<10 {
		return float32(math.Ldexp(float64(bits), -24))
	}
	return float32(math.Ldexp(float64(1<<10|bits&0x3ff), bits>>10-25))
}

// Each float16, the midpoint above it, and the float32 on either side of that.
func TestFloat16RoundsToNearestEven(t *testing.T) {
	var values, rounded []float32
	var want []byte
	add := func(v float32, bits int) {
		values, rounded = append(values, v, -v), append(rounded, halfValue(bits), -halfValue(bits))
		want = binary.LittleEndian.AppendUint32(want, uint32(bits)|uint32(bits|halfSign)<<16)
	}
	for bits := range halfInfinity - 1 {
		middle := (halfValue(bits) + halfValue(bits+1)) / 2
		add(halfValue(bits), bits)
		add(math.Nextafter32(middle, 0), bits)
		add(middle, bits+bits%2)
		add(math.Nextafter32(middle, halfOverflow), bits+1)
	}
	add(math.Nextafter32(halfOverflow, 0), halfInfinity-1)

	for name, set := range kernelSets() {
		stored, decoded := make([]byte, len(want)), make([]float32, len(values))
		require.Equal(t, -1, set.encode(stored, values, true), name)
		require.True(t, string(want) == string(stored), name)
		set.decode(decoded, guarded(t, stored), true)
		require.True(t, string(encoded(rounded, false)) == string(encoded(decoded, false)), name)
	}
}

func TestEncodeFindsTheFirstBadValue(t *testing.T) {
	inf := float32(math.Inf(1))
	for name, set := range kernelSets() {
		for half, bad := range map[bool][]float32{false: {inf, -inf, inf - inf}, true: {-inf, inf - inf, halfOverflow, -1e30}} {
			for _, v := range bad {
				for _, at := range []int{0, 7, 8, piece - 1, piece, piece + 10} {
					values := make([]float32, piece+11)
					values[len(values)-1], values[at] = inf, v
					require.Equal(t, at, set.encode(make([]byte, 4*len(values)), values, half), "%s %v", name, v)
				}
			}
		}
	}
}

func TestFloat32RoundTripsAtAnyAlignment(t *testing.T) {
	values := append(fill(rand.New(rand.NewPCG(0, 0)), piece+2, normal), math.MaxFloat32)
	stored, decoded := make([]byte, 1+4*len(values))[1:], make([]float32, len(values))
	require.Equal(t, -1, Encode(stored, values, false))
	require.Equal(t, math.Float32bits(values[1]), binary.LittleEndian.Uint32(stored[4:]))
	Decode(decoded, stored, false)
	require.Equal(t, values, decoded)
	require.Equal(t, -1, Encode(nil, nil, true))
}
