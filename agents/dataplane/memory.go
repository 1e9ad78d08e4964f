//go:build linux

package dataplane

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// mapping is memory that is shared with a rank through a memfd, which needs no room in /dev/shm and
// goes with its last user, however that ends.
type mapping struct {
	bytes []byte
	users atomic.Int32
}

// allocate returns memory with one user, and a descriptor for the caller to pass on and close.
func allocate(size int) (*mapping, int, error) {
	descriptor, err := unix.MemfdCreate("rankyard", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, 0, fmt.Errorf("creating shared memory: %w", err)
	}
	m := &mapping{}
	m.users.Store(1)
	if err = unix.Ftruncate(descriptor, int64(size)); err == nil {
		// Or a rank that shrank it would crash its runner.
		_, err = unix.FcntlInt(uintptr(descriptor), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		m.bytes, err = unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		_ = unix.Close(descriptor)
		return nil, 0, fmt.Errorf("creating %d bytes of shared memory: %w", size, err)
	}
	return m, descriptor, nil
}

func (m *mapping) release() {
	if m.users.Add(-1) == 0 {
		_ = unix.Munmap(m.bytes) // it was mapped
	}
}

// regions is the memory that ranks have asked for, to keep arrays in.
type regions struct {
	mu     sync.Mutex // guards the rest
	count  uint64
	shared map[region]*mapping
}

type region struct {
	rank int
	id   uint64
}

func (c *connection) allocate(size uint64) {
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && size > (system.Totalram+system.Totalswap)*uint64(system.Unit) {
		c.answer(fmt.Errorf("%d bytes are more than this node's memory", size))
		return
	}
	m, descriptor, err := allocate(max(int(size), 1))
	if err != nil {
		c.answer(err)
		return
	}
	defer unix.Close(descriptor)
	c.answerWithDescriptor(protocol.AppendWords(nil, c.plane.regions.add(c.rank, m)), descriptor)
}

func (r *regions) add(rank int, m *mapping) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count++; r.shared == nil {
		r.shared = map[region]*mapping{}
	}
	r.shared[region{rank, r.count}] = m
	return r.count
}

// hold returns a region for the caller to release, or nil.
func (r *regions) hold(rank int, id uint64) *mapping {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.shared[region{rank, id}]
	if m != nil {
		m.users.Add(1)
	}
	return m
}

func (r *regions) free(rank int, id uint64) {
	r.freeIf(func(key region) bool { return key == region{rank, id} })
}

func (r *regions) freeAll(rank int) { r.freeIf(func(key region) bool { return key.rank == rank }) }

func (r *regions) freeIf(chosen func(region) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, m := range r.shared {
		if chosen(key) {
			delete(r.shared, key)
			m.release()
		}
	}
}
