package flat

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var metrics = []Metric{InnerProduct, Cosine, L2}

func kernelSets() map[string]*kernels {
	if best == portable {
		return map[string]*kernels{"portable": portable}
	}
	return map[string]*kernels{"portable": portable, "simd": best}
}

type draw func(*rand.Rand) float32

func normal(random *rand.Rand) float32 { return float32(random.NormFloat64()) }

func smallInteger(random *rand.Rand) float32 { return float32(random.IntN(5) - 2) }

func fill(random *rand.Rand, n int, value draw) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = value(random)
	}
	return values
}

func shuffledIDs(random *rand.Rand, n int) []int64 {
	ids := make([]int64, n)
	for i, id := range random.Perm(n) {
		ids[i] = int64(id-n/2) << 33
	}
	return ids
}

func encoded(values []float32, half bool) []byte {
	stored := make([]byte, len(values)*elementBytes(half))
	Encode(stored, values, half)
	return stored
}

// guarded copies data to read-only memory that ends at a page which cannot be read.
func guarded(t *testing.T, data []byte) []byte {
	end := roundUp(len(data)+1, os.Getpagesize())
	memory, err := unix.Mmap(-1, 0, end+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	copy(memory[end-len(data):], data)
	require.NoError(t, unix.Mprotect(memory[:end], unix.PROT_READ))
	require.NoError(t, unix.Mprotect(memory[end:], unix.PROT_NONE))
	return memory[end-len(data) : end : end]
}
