package memory

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// An arena looks at the free memory each time it has grown by so much.
const arenaStep = 16 << 20

// Arena is memory outside Go's heap that grows without moving. It has addresses for as much as the
// machine has, and takes pages as they are written. It is not safe for concurrent change.
type Arena struct {
	mapping       []byte
	used, granted int64
}

// NewArena returns one that is empty.
func NewArena() (*Arena, error) {
	mapping, err := unix.Mmap(-1, 0, int(Measure().Total), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("mapping memory: %w", err)
	}
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // only for speed
	return &Arena{mapping: mapping, granted: arenaStep}, nil
}

// Bytes returns what is in use.
func (a *Arena) Bytes() []byte { return a.mapping[:a.used:a.used] }

// Reserve makes sure that so many more bytes fit.
func (a *Arena) Reserve(bytes int64) error {
	if a.used+bytes <= a.granted {
		return nil
	}
	free := min(Measure().Spare(), int64(len(a.mapping))-a.used)
	if bytes > free {
		return fmt.Errorf("%d bytes are needed beyond the %d that are taken, and %d are free", bytes, a.used, free)
	}
	a.granted = a.used + min(bytes+arenaStep, free)
	return nil
}

// Extend returns bytes that have been reserved.
func (a *Arena) Extend(bytes int64) []byte {
	a.used += bytes
	return a.mapping[a.used-bytes : a.used]
}

// Free must be its last use.
func (a *Arena) Free() { _ = unix.Munmap(a.mapping) } // it was mapped
