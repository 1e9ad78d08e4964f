package rank

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Allocate returns zeros in memory that is shared with the runner, so that collectives
// on the slice, or on a part of it, copy nothing. It stays until it is given to Free.
func Allocate[T Element](ctx context.Context, s *Session, length int) ([]T, error) {
	if length < 0 || length > math.MaxInt/sizeOf[T]() {
		return nil, fmt.Errorf("there can be no shared slice of %d elements", length)
	}
	room := max(length, 1) // so that even an empty one has an address
	size := room * sizeOf[T]()
	r := &request{kind: protocol.KindAllocate, body: protocol.AppendWords(nil, uint64(size)), mapBytes: size}
	if ctx.Err() != nil {
		return nil, interruption(ctx, "shared memory")
	}
	id, err := s.pool.do(context.WithoutCancel(ctx), r) // it waits for nobody, and an id unheard could never be freed
	if err != nil {
		if id != 0 {
			s.release(id)
		}
		return nil, err
	}
	s.regions.add(region{id, r.mapped})
	return unsafe.Slice((*T)(unsafe.Pointer(&r.mapped[0])), room)[:length], nil
}

// Free releases a slice that Allocate returned. Touching it afterwards crashes the program.
func Free[T Element](s *Session, x []T) error {
	r, found := s.regions.remove(addressOf(x))
	if !found {
		return errors.New("the slice is not one that Allocate returned, or has been freed")
	}
	s.release(r.id)
	return unix.Munmap(r.memory)
}

// release ignores errors, since a runner frees all of a rank's memory when that ends.
func (s *Session) release(id uint64) {
	c, err := s.pool.borrow(context.Background())
	if err != nil {
		return
	}
	if c.write(protocol.KindFree, protocol.AppendWords(nil, id)) != nil {
		s.pool.discard(c)
		return
	}
	s.pool.giveBack(c)
}

type region struct {
	id     uint64
	memory []byte
}

type regions struct {
	mu  sync.RWMutex // guards all
	all []region
}

func (r *regions) add(added region) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, added)
}

func (r *regions) remove(address uintptr) (region, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, candidate := range r.all {
		if addressOf(candidate.memory) == address {
			r.all = slices.Delete(r.all, i, i+1)
			return candidate, true
		}
	}
	return region{}, false
}

// locate tells the runner where an array is.
func (r *regions) locate(array []byte) protocol.Array {
	place := protocol.Array{Bytes: uint64(len(array))}
	if place.Inline() {
		return place
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, candidate := range r.all {
		if offset := addressOf(array) - addressOf(candidate.memory); offset < uintptr(len(candidate.memory)) {
			place.Region, place.Offset = candidate.id, uint64(offset)
		}
	}
	return place
}

func addressOf[T any](x []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(x))) }
