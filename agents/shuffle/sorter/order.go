//go:build linux

package sorter

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/rankyard/rankyard/internal/memory"
)

// workspace is the memory in which one bucket after another is ordered.
type workspace struct {
	entries       []byte
	found, sorted []item
	starts        []int32
}

type item struct {
	place uint64
	at    int
}

// order emits the entries, whose places lie less than 1<<width after from.
// It counts them into about as many slots as there are, which leaves few out of order.
func (w *workspace) order(from uint64, width uint, emit func(uint64, []byte) error) error {
	entries, found := w.entries, w.found[:0]
	for at := 0; at < len(entries); {
		place, _, size := ParseHeader(entries[at:])
		found, at = append(found, item{place, at}), at+size
	}
	slotBits := min(uint(bits.Len(uint(len(found)))), width)
	shift := (width - slotBits) & 63
	starts, sorted := slices.Grow(w.starts[:0], 1<<slotBits+1)[:1<<slotBits+1], slices.Grow(w.sorted[:0], len(found))[:len(found)]
	w.found, w.starts, w.sorted = found, starts, sorted
	clear(starts)
	for _, it := range found {
		starts[(it.place-from)>>shift+1]++
	}
	for slot := 1; slot < len(starts); slot++ {
		starts[slot] += starts[slot-1]
	}
	for _, it := range found {
		next := &starts[(it.place-from)>>shift]
		sorted[*next] = it
		*next++
	}
	for i := 1; i < len(sorted); i++ {
		for j := i; j > 0 && sorted[j].place <= sorted[j-1].place; j-- {
			if sorted[j].place == sorted[j-1].place {
				return fmt.Errorf("the shuffle %w: a record came twice", ErrCorrupt)
			}
			sorted[j], sorted[j-1] = sorted[j-1], sorted[j]
		}
	}
	for i, it := range sorted {
		memory.Prefetch(unsafe.Pointer(&entries[sorted[min(i+8, len(sorted)-1)].at]))
		_, _, size := ParseHeader(entries[it.at:])
		if err := emit(it.place, entries[it.at+HeaderBytes:it.at+size]); err != nil {
			return err
		}
	}
	return nil
}
