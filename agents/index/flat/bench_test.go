package flat

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

const benchRows, benchDim = 200_000, 128

func benchVectors(half bool) ([]int64, []byte) {
	random := rand.New(rand.NewPCG(0, 0))
	return shuffledIDs(random, benchRows), encoded(fill(random, benchRows*benchDim, normal), half)
}

func benchSearch(b *testing.B, table *Table, batch, k int) {
	b.Run(fmt.Sprintf("batch=%d/k=%d", batch, k), func(b *testing.B) {
		queries := fill(rand.New(rand.NewPCG(1, 1)), batch*benchDim, normal)
		for b.Loop() {
			table.Search(queries, k, 2)
		}
		b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "queries/s")
	})
}

func BenchmarkSearch(b *testing.B) {
	for _, half := range []bool{false, true} {
		for _, metric := range metrics {
			b.Run(fmt.Sprintf("%s/float%d", metric, 8*elementBytes(half)), func(b *testing.B) {
				ids, vectors := benchVectors(half)
				table := New(metric, benchDim, half, ids, vectors)
				for _, batch := range []int{1, 2, 4, 8, 16, 32, 1024} {
					benchSearch(b, table, batch, 10)
				}
				for _, k := range []int{100, 1000, 1 << 18} {
					benchSearch(b, table, 32, k)
				}
			})
		}
	}
}

func BenchmarkNew(b *testing.B) {
	ids, vectors := benchVectors(false)
	b.SetBytes(int64(len(vectors)))
	for b.Loop() {
		New(InnerProduct, benchDim, false, ids, vectors)
	}
}

func BenchmarkEncode(b *testing.B) {
	values, into := fill(rand.New(rand.NewPCG(0, 0)), 1<<20, normal), make([]byte, 4<<20)
	for _, half := range []bool{false, true} {
		b.Run(fmt.Sprint("float", 8*elementBytes(half)), func(b *testing.B) {
			b.SetBytes(int64(4 * len(values)))
			for b.Loop() {
				Encode(into, values, half)
			}
		})
	}
}
