//go:build linux

package checkpoint

import (
	"cmp"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/memory"
)

// buffer is shared memory that only grows. It is mapped once, as far as it could ever
// reach, so that growing never moves what is being read.
type buffer struct {
	descriptor int
	mapping    []byte
	size       int64 // guarded by growing
}

// growing is held from the look at free memory until the pages are taken, so that ranks do not all count on the same.
var growing sync.Mutex

func newBuffer() (*buffer, error) {
	descriptor, err := unix.MemfdCreate("rankyard-checkpoint", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("creating shared memory: %w", err)
	}
	b := &buffer{descriptor: descriptor}
	// Or a rank that shrank it would crash its runner.
	if _, err = unix.FcntlInt(uintptr(descriptor), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err == nil {
		b.mapping, err = unix.Mmap(descriptor, 0, int(memory.Measure().Total), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	}
	if err != nil {
		_ = unix.Close(descriptor)
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	return b, nil
}

func (b *buffer) length() int64 {
	growing.Lock()
	defer growing.Unlock()
	return b.size
}

// grow takes the pages now, so that a shortage is an answer and not a kill. It leaves a tenth of the
// node's memory free, and all the buffers together within any limit. Otherwise it says how many bytes there are room for.
func (b *buffer) grow(size int64, all []*buffer, limit *int64) (room int64, grown bool) {
	growing.Lock()
	defer growing.Unlock()
	if size <= b.size {
		return 0, true
	}
	node := memory.Measure()
	room = min(node.Available-node.Total/10, int64(len(b.mapping))-b.size)
	if limit != nil {
		left := *limit
		for _, other := range all {
			left -= other.size
		}
		room = min(room, left)
	}
	if size-b.size > room || unix.Fallocate(b.descriptor, 0, b.size, size-b.size) != nil {
		return b.size + max(room, 0), false
	}
	b.size = size
	return 0, true
}

// ReadAt is for offsets that are known to lie within it.
func (b *buffer) ReadAt(p []byte, offset int64) (int, error) {
	return copy(p, b.mapping[offset:][:len(p)]), nil
}

func (b *buffer) close() error { return cmp.Or(unix.Munmap(b.mapping), unix.Close(b.descriptor)) }
