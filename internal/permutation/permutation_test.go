package permutation

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/testkit"
)

func placesOf(p *Permutation, first, count uint64) []uint64 {
	places := make([]uint64, count)
	p.Places(first, places)
	return places
}

func TestEveryPlaceIsTakenOnce(t *testing.T) {
	testkit.Property(t, 40, func(t *rapid.T) {
		size := rapid.OneOf(rapid.Uint64Range(0, 9), rapid.Uint64Range(tableSize-2, tableSize+2), rapid.Uint64Range(0, 300_000)).Draw(t, "size")
		p := New(size, rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream"))
		for number, place := range placesOf(p, 0, size) {
			if place >= size || p.Number(place) != uint64(number) {
				t.Fatalf("%d has the place %d", number, place)
			}
		}
	})
}

// Datasets' saved positions count along these.
func TestOrdersNeverChange(t *testing.T) {
	assert.Equal(t, "[7 3 9 1 4 6 0 2 8 5]", fmt.Sprint(placesOf(New(10, 1, 2), 0, 10)))
	assert.Equal(t, "[4447748043 1456358642 2620205583 2104132453]", fmt.Sprint(placesOf(New(5_000_000_007, 1, 2), 5_000_000_003, 4)))
}

// assertEven applies a chi-squared test, at five standard deviations.
func assertEven(t *testing.T, counts map[[2]uint64]float64, cells, samples float64) {
	t.Helper()
	require.Len(t, counts, int(cells))
	var statistic float64
	for _, count := range counts {
		statistic += (count - samples/cells) * (count - samples/cells) / (samples / cells)
	}
	assert.InDelta(t, cells-1, statistic, 5*math.Sqrt(2*(cells-1)))
}

func TestAllOrdersOfAFewAreEquallyLikely(t *testing.T) {
	counts := map[[2]uint64]float64{}
	for seed := range uint64(24_000) {
		places := placesOf(New(5, seed, 0), 0, 5)
		counts[[2]uint64{places[0]*5 + places[1], places[2]*5 + places[3]}]++
	}
	assertEven(t, counts, 120, 24_000)
}

func TestPlacesOfNeighboursAreIndependent(t *testing.T) {
	const size, bins = 100_000, 20
	for _, gap := range []uint64{1, 256} { // 256 changes only the network's other half
		within, across := map[[2]uint64]float64{}, map[[2]uint64]float64{}
		places := placesOf(New(size, 7, 0), 0, size)
		for i := range size - gap {
			within[[2]uint64{places[i] * bins / size, (places[i+gap] + size - places[i]) % bins}]++
		}
		for epoch := range uint64(20_000) {
			p := New(size, 7, epoch)
			across[[2]uint64{placesOf(p, 0, 1)[0] * bins / size, placesOf(p, gap, 1)[0] * bins / size}]++
		}
		assertEven(t, within, bins*bins, float64(size-gap))
		assertEven(t, across, bins*bins, 20_000)
	}
}
