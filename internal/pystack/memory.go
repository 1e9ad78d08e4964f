//go:build linux

package pystack

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// maxRead bounds a read whose size may come from a torn object.
const maxRead = 1 << 20

// memory is a process's memory, until that exits or execs. A failed read gives
// nothing and sets torn, so that a walk need only look once for each step.
type memory struct {
	file *os.File
	torn bool
}

func (m *memory) read(address, size uint64) object {
	if size <= maxRead {
		data := make(object, size)
		if n, _ := unix.Pread(int(m.file.Fd()), data, int64(address)); n == len(data) {
			return data
		}
	}
	m.torn = true
	return nil
}

func (m *memory) word(address uint64) uint64 { return m.read(address, 8).word(0) }

// object is a copy of a C struct. The fields that it is too short for are 0.
type object []byte

func (o object) word(offset uint64) uint64 {
	var field [8]byte
	copy(field[:], o[min(offset, uint64(len(o))):])
	return binary.LittleEndian.Uint64(field[:])
}

func (o object) int(offset uint64) int { return int(int32(o.word(offset))) }
