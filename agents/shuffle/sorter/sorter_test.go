//go:build linux

package sorter

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/testkit"
)

func entryOf(place uint64, lane int, record []byte) []byte {
	return AppendEntry(make([]byte, 0, HeaderBytes+len(record)), place, lane, record)
}

func TestRecordsComeOutInOrderUnderAnyLimits(t *testing.T) {
	dir := t.TempDir()
	testkit.Property(t, 100, func(t *rapid.T) {
		pages := NewPages(rapid.SampledFrom([]int{16, 4096}).Draw(t, "page"), rapid.Int64Range(0, 100_000).Draw(t, "memory"), dir)
		defer pages.Close()
		limits := Limits{rapid.IntRange(0, 100).Draw(t, "buckets"), rapid.Int64Range(64, 100_000).Draw(t, "bucket")}
		from, width := rapid.Uint64Range(0, 1<<40).Draw(t, "from"), rapid.Uint64Range(1, 1<<40).Draw(t, "width")
		s := New(pages, limits, from, from+width, rapid.Int64Range(0, 1<<20).Draw(t, "guess"))
		random, given := rand.New(rand.NewPCG(width, 0)), map[uint64][]byte{}
		for range rapid.IntRange(0, 2000).Draw(t, "records") {
			place, size := from+random.Uint64N(width), random.IntN(40)
			if random.IntN(500) == 0 {
				size = 20_000
			}
			if _, taken := given[place]; !taken {
				given[place] = bytes.Repeat([]byte{byte(place)}, size)
				require.NoError(t, s.Add(place, entryOf(place, 3, given[place])))
			}
		}
		var order []uint64
		require.NoError(t, s.Drain(func(place uint64, record []byte) error {
			order = append(order, place)
			require.True(t, bytes.Equal(given[place], record))
			return nil
		}))
		require.Equal(t, slices.Sorted(maps.Keys(given)), order)
	})
	left, _ := os.ReadDir(dir)
	assert.Empty(t, left)
}

func TestDamageIsNoticed(t *testing.T) {
	for name, damage := range map[string]func(*Sorter){
		"a record twice":    func(s *Sorter) { _ = s.Add(5, entryOf(5, 0, nil)) },
		"a byte of a spill": func(s *Sorter) { _, _ = s.spills[0].file.WriteAt([]byte{1}, 40) },
	} {
		pages := NewPages(64, 0, t.TempDir())
		s := New(pages, Limits{1, 1 << 20}, 0, 100, 0)
		require.NoError(t, s.Add(5, entryOf(5, 0, make([]byte, 200))))
		damage(s)
		assert.ErrorIs(t, s.Drain(func(uint64, []byte) error { return nil }), ErrCorrupt, name)
		pages.Close()
	}
}
