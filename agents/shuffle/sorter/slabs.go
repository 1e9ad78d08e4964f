//go:build linux

package sorter

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	slabBytes = 4 << 20
	// Having the system clear new memory is a tenth of a shuffle's work, so a round that follows soon takes over the last one's.
	idleTime = 3 * time.Second
)

var idle struct {
	sync.Mutex
	slabs [][]byte
	timer *time.Timer
}

func takeSlab(huge bool) ([]byte, error) {
	idle.Lock()
	defer idle.Unlock()
	if last := len(idle.slabs) - 1; last >= 0 {
		slab := idle.slabs[last]
		idle.slabs = idle.slabs[:last]
		return slab, nil
	}
	slab, err := unix.Mmap(-1, 0, slabBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("taking memory for a shuffle: %w", err)
	}
	if huge {
		_ = unix.Madvise(slab, unix.MADV_HUGEPAGE) // only advice
	}
	return slab, nil
}

// giveSlabs keeps these for a while, in the place of any that were not needed again.
func giveSlabs(slabs [][]byte) {
	idle.Lock()
	defer idle.Unlock()
	for _, slab := range idle.slabs {
		_ = unix.Munmap(slab) // it was mapped
	}
	if idle.slabs = slabs; idle.timer != nil {
		idle.timer.Stop()
	}
	if len(slabs) > 0 {
		idle.timer = time.AfterFunc(idleTime, func() { giveSlabs(nil) })
	}
}
