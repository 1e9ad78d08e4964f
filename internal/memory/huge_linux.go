package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// MakeHuge backs a range of a memfd, within its size, with huge pages as far as the system has them. Taking,
// mapping and freeing small ones costs more than filling them, and most systems give a memfd no others unasked.
func MakeHuge(descriptor int, from, to int64) {
	from, to = (from+hugePage-1)/hugePage*hugePage, to/hugePage*hugePage
	if from >= to {
		return
	}
	// The mapping must start on a huge page's boundary, which takes a larger one to choose within.
	size := uintptr(to - from)
	room, err := unix.MmapPtr(-1, 0, nil, size+hugePage, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return
	}
	defer func() { _ = unix.MunmapPtr(room, size+hugePage) }() // it was mapped
	start, err := unix.MmapPtr(descriptor, from, unsafe.Add(room, -uintptr(room)%hugePage), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	for done := uintptr(0); err == nil && done < size; done += hugePage {
		page := unsafe.Slice((*byte)(unsafe.Add(start, done)), hugePage)
		if err = unix.Madvise(page[:1], unix.MADV_POPULATE_WRITE); err == nil { // a range with no page at all is refused
			err = unix.Madvise(page, unix.MADV_COLLAPSE) // from Linux 6.1
		}
	}
}
