//go:build linux

// Package sorter puts records in the order of their places, in bounded memory.
//
// Places are distinct and spread evenly, so no comparison sort is needed. Records are dealt
// into buckets by their places' high bits, and each bucket is then ordered while it is in the
// processor's cache. One that is too large for that is dealt out again.
package sorter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/rankyard/rankyard/internal/memory"
)

// HeaderBytes precede each record in an entry: its place in 48 bits, 16 for the caller, and its length in 32.
const HeaderBytes = 12

// MaxPlace bounds places, and MaxRecord the size of a record.
const (
	MaxPlace  = 1 << 48
	MaxRecord = 1<<32 - 1
)

// AppendEntry encodes a record into a buffer that has room for it.
func AppendEntry(to []byte, place uint64, lane int, record []byte) []byte {
	entry := to[len(to):][:HeaderBytes+len(record)]
	binary.LittleEndian.PutUint64(entry, place|uint64(lane)<<48)
	binary.LittleEndian.PutUint32(entry[8:], uint32(len(record)))
	copy(entry[HeaderBytes:], record)
	return to[:len(to)+len(entry)]
}

// ParseHeader decodes the start of an entry. Its size includes the header.
func ParseHeader(entry []byte) (place uint64, lane, size int) {
	word := binary.LittleEndian.Uint64(entry)
	return word % MaxPlace, int(word >> 48), HeaderBytes + int(binary.LittleEndian.Uint32(entry[8:]))
}

// ErrCorrupt is wrapped by errors about data that cannot be what was sent.
var ErrCorrupt = errors.New("has been damaged")

const (
	cachedBytes = 512 << 10 // a bucket of this size is ordered at full speed
	itemBytes   = 40        // what ordering takes for each record
	minBuckets  = 16
)

// Limits bound a sorter's memory, apart from its full pages.
type Limits struct {
	Buckets     int   // each has a page open
	BucketBytes int64 // the most that is ordered at once, unless it is one record
}

// Sorter is for one goroutine at a time.
type Sorter struct {
	pages   *Pages
	limits  Limits
	from    uint64
	shift   uint // turns a place's distance from that into its bucket
	buckets []bucket
	// Each is for a run of buckets, and is closed when those are drained. So the result can take their room.
	spills [16]spill
}

func (s *Sorter) spillOf(bucket int) *spill { return &s.spills[bucket*len(s.spills)/len(s.buckets)] }

type bucket struct {
	open  []byte
	count int64
	full  []page
}

// New returns a sorter for places in a range, which expects about so many bytes.
func New(pages *Pages, limits Limits, from, to uint64, bytes int64) *Sorter {
	wanted := min(bytes/min(cachedBytes, limits.BucketBytes/2)+1, int64(max(limits.Buckets, minBuckets)))
	last := max(to-from, 1) - 1
	shift := uint(bits.Len64(last / uint64(wanted)))
	return &Sorter{pages: pages, limits: limits, from: from, shift: shift, buckets: make([]bucket, last>>shift+1)}
}

// Add copies one entry.
func (s *Sorter) Add(place uint64, entry []byte) (err error) {
	index := (place - s.from) >> (s.shift & 63)
	if index >= uint64(len(s.buckets)) {
		return fmt.Errorf("a record's place %w", ErrCorrupt)
	}
	b := &s.buckets[index]
	b.count++
	for len(entry) > cap(b.open)-len(b.open) {
		if b.open == nil {
			b.open, err = s.pages.take()
		} else {
			var kept page
			fits := cap(b.open) - len(b.open)
			kept, b.open, err = s.pages.turn(append(b.open, entry[:fits]...), s.spillOf(int(index)))
			b.full, entry = append(b.full, kept), entry[fits:]
		}
		if err != nil {
			return err
		}
	}
	// The processor follows a few streams of writes by itself, but not one for each bucket.
	memory.Prefetch(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.open)), len(b.open)+128))
	b.open = append(b.open, entry...)
	return nil
}

// Drain gives up all records, in order. Each is good until emit returns.
func (s *Sorter) Drain(emit func(place uint64, record []byte) error) error {
	return s.drain(&workspace{}, emit)
}

func (s *Sorter) drain(w *workspace, emit func(uint64, []byte) error) (err error) {
	for i := 0; i < len(s.buckets) && err == nil; i++ {
		if err = s.drainBucket(i, w, emit); i+1 == len(s.buckets) || s.spillOf(i) != s.spillOf(i+1) {
			s.spillOf(i).close()
		}
	}
	return err
}

func (s *Sorter) drainBucket(i int, w *workspace, emit func(uint64, []byte) error) error {
	b, from := s.buckets[i], s.from+uint64(i)<<s.shift
	bytes := int64(len(b.full)*s.pages.pageBytes + len(b.open))
	if weight := bytes + b.count*itemBytes; b.count > 1 && s.shift > 0 && weight > s.limits.BucketBytes {
		finer := New(s.pages, s.limits, from, from+1<<s.shift, 2*weight)
		if err := s.redeal(i, w, finer); err != nil {
			return err
		}
		return finer.drain(w, emit)
	}
	w.entries = slices.Grow(w.entries[:0], int(bytes))
	if err := s.unload(i, w, func() error { return nil }); err != nil {
		return err
	}
	return w.order(from, s.shift, emit)
}

// unload appends a bucket to the workspace's entries, and calls then after each page.
func (s *Sorter) unload(i int, w *workspace, then func() error) (err error) {
	b := s.buckets[i]
	s.buckets[i] = bucket{}
	for _, full := range b.full {
		if w.entries, err = s.pages.load(slices.Grow(w.entries, s.pages.pageBytes), full, s.spillOf(i)); err != nil {
			return err
		}
		if err := then(); err != nil {
			return err
		}
	}
	if b.open != nil {
		w.entries = append(w.entries, b.open...)
		s.pages.give(b.open)
	}
	return then()
}

func (s *Sorter) redeal(i int, w *workspace, finer *Sorter) error {
	w.entries = w.entries[:0]
	return s.unload(i, w, func() error {
		rest := w.entries
		for len(rest) >= HeaderBytes {
			place, _, size := ParseHeader(rest)
			if size > len(rest) {
				break
			}
			if err := finer.Add(place, rest[:size]); err != nil {
				return err
			}
			rest = rest[size:]
		}
		if len(rest) < len(w.entries) {
			w.entries = append(w.entries[:0], rest...)
		}
		return nil
	})
}
