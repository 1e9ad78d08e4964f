package collective

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rankyard/rankyard/agents/collective/kernel"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Arrays repeat after this many values, which keeps large ones cheap. It is prime, so a misplaced piece shows.
const period = 251

func tile(pattern []byte, size int) []byte { return bytes.Repeat(pattern, size/len(pattern)+1)[:size] }

func noise(random *rand.Rand, size int) []byte {
	pattern := make([]byte, period)
	for i := range pattern {
		pattern[i] = byte(random.Uint32())
	}
	return tile(pattern, size)
}

// appendValue wants a value that a float type holds exactly. Integers wrap around.
func appendValue(to []byte, t kernel.Type, value int64) []byte {
	bits, single := uint64(value), uint64(math.Float32bits(float32(value)))
	switch {
	case t == kernel.Float64:
		bits = math.Float64bits(float64(value))
	case t == kernel.Float32:
		bits = single
	case t == kernel.BFloat16:
		bits = single >> 16
	case t == kernel.Float16 && value != 0:
		bits = single>>31<<15 | (single>>23&0xff-127+15)<<10 | single>>13&0x3ff
	case t == kernel.Bool:
		bits = min(bits, 1)
	}
	return append(to, binary.LittleEndian.AppendUint64(nil, bits)[:t.Size()]...)
}

// exactReduction returns inputs whose result does not depend on the order, and that result.
func exactReduction(random *rand.Rand, t kernel.Type, r protocol.Reduction, ranks, size int) (inputs [][]byte, result []byte) {
	choices := []int64{0, 1, 2, 3, 5, 7}
	switch signed := t <= kernel.Int64; {
	case t == kernel.Bool && (r == protocol.Product || r == protocol.Min):
		choices = []int64{0, 1, 1, 1, 1, 1}
	case t == kernel.Bool:
		choices = []int64{0, 0, 0, 0, 0, 1}
	case r == protocol.Product:
		choices = []int64{1, 2, -1}
	case signed:
		choices = append(choices, -1, -6)
	}
	inputs = make([][]byte, ranks)
	for range period {
		values, total, product := make([]int64, ranks), int64(0), int64(1)
		for rank := range values {
			values[rank] = choices[random.IntN(len(choices))]
			total, product = total+values[rank], product*values[rank]
		}
		average := total / int64(ranks)
		if r == protocol.Average && t <= kernel.Float64 {
			values[0] -= total % int64(ranks)
		} else if t == kernel.Bool {
			average = total
		}
		for rank, value := range values {
			inputs[rank] = appendValue(inputs[rank], t, value)
		}
		result = appendValue(result, t, []int64{total, product, slices.Min(values), slices.Max(values), average}[r])
	}
	for rank := range inputs {
		inputs[rank] = tile(inputs[rank], size)
	}
	return inputs, tile(result, size)
}

// reference returns every rank's input and output. splits has the bytes from each rank to each, for an all-to-all.
func reference(random *rand.Rand, s Signature, ranks int, splits [][]int) (inputs, outputs [][]byte) {
	outputs = make([][]byte, ranks)
	var reduced []byte
	if t, _ := kernel.ParseType(s.Type); s.reduces() {
		inputs, reduced = exactReduction(random, t, s.Reduction, ranks, s.Bytes)
	} else {
		inputs = make([][]byte, ranks)
	}
	for from := range ranks {
		if s.Operation == protocol.AllToAll {
			for to, size := range splits[from] {
				part := noise(random, size)
				inputs[from], outputs[to] = append(inputs[from], part...), append(outputs[to], part...)
			}
		} else if !s.reduces() {
			inputs[from] = noise(random, s.Bytes)
		}
	}
	for rank := range ranks {
		switch s.Operation {
		case protocol.AllReduce:
			outputs[rank] = reduced
		case protocol.ReduceScatter:
			outputs[rank] = reduced[rank*s.Bytes/ranks:][:s.Bytes/ranks]
		case protocol.Broadcast:
			outputs[rank] = inputs[s.Peer]
		case protocol.AllGather:
			outputs[rank] = slices.Concat(inputs...)
		default:
		}
	}
	return inputs, outputs
}
