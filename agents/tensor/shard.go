//go:build linux

package tensor

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/collective/kernel"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Random rows miss every cache, so the start of each is asked for a few rows early.
const (
	prefetchAhead = 16
	prefetchBytes = 512
)

const cacheLine = 64

// shard is a node's rows of a tensor. They lie outside Go's heap, whose collector would allow as much again in garbage.
type shard struct {
	start         int64 // of data, in bytes from the tensor's first
	addend        kernel.Type
	read, written atomic.Int64

	mu        sync.RWMutex // guards the rest; held for whole rows, so that none is seen half-written
	data      []byte
	gone      error
	stills    int // saves that keep it from changing
	thawed    sync.Cond
	gradients map[int]*deposit // by rank
}

// newShard takes its pages now, while it is known that they are free.
func newShard(typeName string, rows [2]int64, rowBytes int64) (_ *shard, err error) {
	s := &shard{start: rows[0] * rowBytes, gradients: map[int]*deposit{}}
	s.thawed.L = &s.mu
	s.addend, _ = addendOf(typeName) // if it has none, adds are refused
	size := int((rows[1] - rows[0]) * rowBytes)
	if size == 0 {
		return s, nil
	}
	if s.data, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
		return nil, fmt.Errorf("taking %d bytes of memory: %w", size, err)
	}
	_ = unix.Madvise(s.data, unix.MADV_HUGEPAGE) // only for speed
	for at := 0; at < size; at += unix.Getpagesize() {
		s.data[at] = 0
	}
	return s, nil
}

// addendOf returns the type in which values are added.
func addendOf(typeName string) (kernel.Type, error) {
	switch t, known := kernel.ParseType(typeName); {
	case typeName == "complex64":
		return kernel.Float32, nil
	case typeName == "complex128":
		return kernel.Float64, nil
	case known:
		return t, nil
	}
	return 0, fmt.Errorf("values of %s cannot be added", typeName)
}

func (s *shard) free(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.data != nil {
		_ = unix.Munmap(s.data) // it was mapped
	}
	s.data, s.gone, s.gradients = nil, why, nil
	s.thawed.Broadcast()
}

// keepStill counts a save in or out.
func (s *shard) keepStill(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stills += change
	s.thawed.Broadcast()
}

func (s *shard) lockToWrite() {
	for s.mu.Lock(); s.stills > 0 && s.gone == nil; {
		s.thawed.Wait()
	}
}

// carryOut does a motion whose rows are all here. It lets others in after each segment.
func (s *shard) carryOut(m motion, values values) error {
	for from, to := range m.segments() {
		if err := s.carryOutSegment(m.slice(from, to), values.slice(from, to, m.Unit)); err != nil {
			return err
		}
	}
	return nil
}

func (s *shard) carryOutSegment(m motion, values values) error {
	if m.Action == protocol.ReadRows {
		s.mu.RLock()
		defer s.mu.RUnlock()
		s.read.Add(m.bytes())
	} else {
		s.lockToWrite()
		defer s.mu.Unlock()
		s.written.Add(m.bytes())
	}
	if s.gone != nil {
		return s.gone
	}
	if !s.holds(m) {
		return errors.New("a node was asked for rows that it does not hold")
	}
	switch {
	case m.Action == depositGradients:
		s.deposit(m, values)
	case m.ids == nil:
		s.act(m.Action, s.data[m.first*m.Unit-s.start:][:m.bytes()], values.data)
	case hasLineCopies && m.Unit%cacheLine == 0 && m.Action == protocol.ReadRows:
		gatherLines(s.data, s.start/m.Unit, m.ids, values.data, values.places, m.Unit)
	case hasLineCopies && m.Unit%cacheLine == 0 && m.Action == protocol.WriteRows:
		scatterLines(s.data, s.start/m.Unit, m.ids, values.data, values.places, m.Unit)
	default:
		for i, id := range m.ids {
			if ahead := i + prefetchAhead; ahead < len(m.ids) {
				prefetch(s.row(m.ids[ahead], m.Unit))
			}
			s.act(m.Action, s.row(id, m.Unit), values.row(i, m.Unit))
		}
	}
	return nil
}

func (s *shard) holds(m motion) bool {
	first, end := s.start/m.Unit, (s.start+int64(len(s.data)))/m.Unit
	for _, id := range m.ids {
		if id < first || id >= end {
			return false
		}
	}
	return m.ids != nil || first <= m.first && m.first+m.count <= end
}

func (s *shard) row(id, rowBytes int64) []byte { return s.data[id*rowBytes-s.start:][:rowBytes] }

func (s *shard) act(action protocol.RowAction, held, given []byte) {
	switch action {
	case protocol.ReadRows:
		copy(given, held)
	case protocol.WriteRows:
		copy(held, given)
	default:
		kernel.Reduce(kernel.Sum, s.addend, held, held, given)
	}
}

func prefetch(row []byte) {
	for at := 0; at < min(len(row), prefetchBytes); at += memory.PrefetchBytes {
		memory.Prefetch(unsafe.Pointer(&row[at]))
	}
}
