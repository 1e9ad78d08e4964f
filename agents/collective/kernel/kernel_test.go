package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

const allSet = math.MaxUint64

// encode lays out the low bits of each value as one element.
func encode(t Type, values ...uint64) []byte {
	var data []byte
	for _, v := range values {
		data = append(data, binary.LittleEndian.AppendUint64(nil, v)[:t.Size()]...)
	}
	return data
}

// repeat fills a vector and a tail, so that a literal checks the SIMD and the portable code.
func repeat(t Type, value uint64) []byte {
	return bytes.Repeat(encode(t, value), vectorBytes/t.Size()+1)
}

func minus(v uint64) uint64 { return -v }

func TestTypesGoByNumPyNames(t *testing.T) {
	for name, size := range map[string]int{
		"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "bool": 1,
		"int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8,
	} {
		typ, ok := ParseType(name)
		assert.True(t, ok, name)
		assert.Equal(t, name, typ.String())
		assert.Equal(t, size, typ.Size(), name)
	}
	_, ok := ParseType("complex64")
	assert.False(t, ok)
}

func TestReduceGivesKnownValues(t *testing.T) {
	f64 := math.Float64bits
	for _, c := range []struct {
		typ  Type
		a, b uint64
		want [opCount]uint64 // Sum, Product, Min, Max
	}{
		{Float16, 0x4000, 0xc200, [...]uint64{0xbc00, 0xc600, 0xc200, 0x4000}},  // 2, -3
		{Float16, 0x3c01, 0x1000, [...]uint64{0x3c02, 0x1001, 0x1000, 0x3c01}},  // The sum is a tie.
		{Float16, 0x0003, 0x3800, [...]uint64{0x3800, 0x0002, 0x0003, 0x3800}},  // A subnormal tie.
		{Float16, 0x7bff, 0x4c00, [...]uint64{0x7c00, 0x7c00, 0x4c00, 0x7bff}},  // 65504, 16
		{Float16, 0x7c01, 0x3c00, [...]uint64{allSet, allSet, allSet, allSet}},  // NaN, 1
		{BFloat16, 0x4000, 0xc040, [...]uint64{0xbf80, 0xc0c0, 0xc040, 0x4000}}, // 2, -3
		{BFloat16, 0x3f80, 0x3b80, [...]uint64{0x3f80, 0x3b80, 0x3b80, 0x3f80}}, // The sum is a tie.
		{BFloat16, 0x0003, 0x3f00, [...]uint64{0x3f00, 0x0002, 0x0003, 0x3f00}}, // A subnormal tie.
		{BFloat16, 0x3f80, 0x7f81, [...]uint64{allSet, allSet, allSet, allSet}}, // 1, NaN
		{Float32, 0x40000000, 0xc0400000, [...]uint64{0xbf800000, 0xc0c00000, 0xc0400000, 0x40000000}},
		{Float32, 0, 1 << 31, [...]uint64{0, 1 << 31, 1 << 31, 1 << 31}},
		{Float32, 1 << 31, 0, [...]uint64{0, 1 << 31, 0, 0}},
		{Float32, 0x7f800000, 0xff800000, [...]uint64{allSet, 0xff800000, 0xff800000, 0x7f800000}},
		{Float64, f64(2), f64(-3), [...]uint64{f64(-1), f64(-6), f64(-3), f64(2)}},
		{Float64, f64(math.NaN()), f64(1), [...]uint64{allSet, allSet, allSet, allSet}},
		{Int8, 127, 2, [...]uint64{minus(127), minus(2), 2, 127}},
		{Int8, minus(3), 2, [...]uint64{minus(1), minus(6), minus(3), 2}},
		{Int16, minus(3), 2, [...]uint64{minus(1), minus(6), minus(3), 2}},
		{Int32, minus(3), 2, [...]uint64{minus(1), minus(6), minus(3), 2}},
		{Int64, minus(3), 2, [...]uint64{minus(1), minus(6), minus(3), 2}},
		{Uint8, allSet, 2, [...]uint64{1, allSet - 1, 2, allSet}},
		{Uint16, allSet, 2, [...]uint64{1, allSet - 1, 2, allSet}},
		{Uint32, allSet, 2, [...]uint64{1, allSet - 1, 2, allSet}},
		{Uint64, allSet, 2, [...]uint64{1, allSet - 1, 2, allSet}},
		{Bool, 0, 0, [...]uint64{0, 0, 0, 0}},
		{Bool, 0, 1, [...]uint64{1, 0, 0, 1}},
		{Bool, 1, 1, [...]uint64{1, 1, 1, 1}},
	} {
		for op := range opCount {
			got := repeat(c.typ, 0x55)
			Reduce(op, c.typ, got, repeat(c.typ, c.a), repeat(c.typ, c.b))
			assert.Equal(t, repeat(c.typ, c.want[op]), got, "op %d on %s %#x, %#x", op, c.typ, c.a, c.b)
		}
	}
}

func TestDivideGivesKnownValues(t *testing.T) {
	for _, c := range []struct {
		typ   Type
		value uint64
		n     int
		want  uint64
	}{
		{Float16, 0x3c00, 3, 0x3555},
		{Float16, 0x3c00, 1 << 20, 0x0010},
		{BFloat16, 0x3f80, 3, 0x3eab},
		{Float32, 0x40a00000, 3, 0x3fd55555}, // 5 times a third would end in 6.
		{Float32, 0x7f800001, 1, allSet},
		{Float64, math.Float64bits(49), 49, math.Float64bits(1)},
		{Int8, minus(128), 128, minus(1)},
		{Int8, 127, 256, 0},
		{Int16, minus(7), 2, minus(3)},
		{Int32, minus(7), 2, minus(3)},
		{Int64, minus(7), 2, minus(3)},
		{Uint8, 255, 257, 0},
		{Uint16, allSet, 2, math.MaxInt16},
		{Uint32, allSet, 2, math.MaxInt32},
		{Uint64, allSet, 2, math.MaxInt64},
		{Bool, 1, 2, 1},
	} {
		got := repeat(c.typ, c.value)
		Divide(c.typ, got, c.n)
		assert.Equal(t, repeat(c.typ, c.want), got, "%s %#x / %d", c.typ, c.value, c.n)
	}
}

func TestMisuseIsCaughtBeforeTheAssemblyRuns(t *testing.T) {
	data := make([]byte, 64)
	assert.Panics(t, func() { Reduce(Sum, Float32, data, data[:32], data) })
	assert.Panics(t, func() { Reduce(Sum, Float32, data, data, data[:32]) })
	assert.Panics(t, func() { Reduce(Sum, Float32, data[:3], data[:3], data[:3]) })
	assert.Panics(t, func() { Divide(Float32, data[:3], 2) })
	assert.Panics(t, func() { Divide(Float32, data, 0) })
}

func BenchmarkSum(b *testing.B) {
	for _, typ := range []Type{Float32, BFloat16, Float16} {
		for _, size := range []int{64 << 10, 64 << 20} {
			dst, x, y := make([]byte, size), bytes.Repeat([]byte{0x3c}, size), bytes.Repeat([]byte{0x3d}, size)
			run := func(name string, sum func()) {
				b.Run(fmt.Sprintf("%s/%dKiB/%s", typ, size>>10, name), func(b *testing.B) {
					b.SetBytes(int64(size))
					for b.Loop() {
						sum()
					}
				})
			}
			clear(dst) // Takes the page faults out of the timing.
			run("best", func() { Reduce(Sum, typ, dst, x, y) })
			run("portable", func() { portable[typ].reduce(Sum, dst, x, y) })
		}
	}
}
