//go:build linux

package shuffle

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/internal/permutation"
	"github.com/rankyard/rankyard/internal/scratch"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Share is a rank's result, in a file with no name that the rank can map.
type Share struct {
	protocol.Share
	File *os.File `json:"-"`
}

// Close does nothing to nil.
func (s *Share) Close() {
	if s != nil {
		_ = s.File.Close()
	}
}

func (s *Share) unless(err error) (*Share, error) {
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// collect orders a rank's records into its share, with their numbers if it is given the order.
func (e *exchange) collect(box *inbox, order *permutation.Permutation) (*Share, error) {
	offsetBytes, idBytes := 8*(box.records+1), int64(0)
	if order != nil {
		idBytes = 8 * box.records
	}
	file, err := e.newShareFile(offsetBytes + idBytes + box.bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.nodeName(e.crew.self), err)
	}
	share := &Share{protocol.Share{Records: box.records, DataAt: offsetBytes + idBytes, Bytes: offsetBytes + idBytes + box.bytes}, file}
	offsets, ids, data := e.newSection(file, 0, offsetBytes), e.newSection(file, offsetBytes, idBytes), e.newSection(file, share.DataAt, box.bytes)
	var end uint64
	offsets.addWord(end)
	err = e.drain(box, func(place uint64, record []byte) error {
		if end += uint64(len(record)); order != nil {
			ids.addWord(order.Number(place))
		}
		offsets.addWord(end)
		data.add(record)
		return data.err
	})
	if err == nil {
		if err = cmp.Or(offsets.flush(), ids.flush(), data.flush()); err != nil {
			err = fmt.Errorf("%s: %w", e.nodeName(e.crew.self), err)
		}
	}
	return share.unless(err)
}

// newShareFile keeps the node's shares in memory if they fit beside the records that they are made from.
func (e *exchange) newShareFile(size int64) (*os.File, error) {
	received := e.snapshot()
	if held, spilled := e.pages.Usage(); spilled > 0 || held+received.ReceivedBytes+16*received.ReceivedRecords > e.total {
		file, err := scratch.File(e.spillDir)
		return file, sorter.SpillError(e.spillDir, err)
	}
	descriptor, err := unix.MemfdCreate("rankyard-share", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating shared memory: %w", err)
	}
	if unix.Ftruncate(descriptor, size) == nil { // or else writing it will tell
		memory.MakeHuge(descriptor, 0, size)
	}
	return os.NewFile(uintptr(descriptor), "shared memory"), nil
}

// section writes a stretch of a file through a buffer that stays in the cache. Its first error sticks.
type section struct {
	file            *os.File
	dir             string
	at              int64
	cached, writing int64 // where the stretches start that are in the page cache, and not yet on their way to disk
	buffer          []byte
	err             error
}

func (e *exchange) newSection(file *os.File, at, bytes int64) *section {
	return &section{file: file, dir: e.spillDir, at: at, cached: at, writing: at, buffer: make([]byte, 0, min(bytes, 256<<10))}
}

func (s *section) addWord(word uint64) {
	if len(s.buffer) == cap(s.buffer) {
		_ = s.flush()
	}
	s.buffer = binary.LittleEndian.AppendUint64(s.buffer, word)
}

func (s *section) add(data []byte) {
	for len(data) > cap(s.buffer)-len(s.buffer) {
		fits := cap(s.buffer) - len(s.buffer)
		s.buffer, data = append(s.buffer, data[:fits]...), data[fits:]
		_ = s.flush()
	}
	s.buffer = append(s.buffer, data...)
}

func (s *section) flush() error {
	if s.err == nil {
		_, err := s.file.WriteAt(s.buffer, s.at)
		s.err = sorter.SpillError(s.dir, err)
	}
	s.at, s.buffer = s.at+int64(len(s.buffer)), s.buffer[:0]
	if s.at-s.writing >= writeBehindBytes {
		s.writeBehind()
	}
	return s.err
}

const writeBehindBytes = 16 << 20

// writeBehind keeps a share that is too large for memory from pushing all else out of the page cache.
// To one in memory, these calls do nothing.
func (s *section) writeBehind() {
	descriptor := int(s.file.Fd())
	_ = unix.SyncFileRange(descriptor, s.writing, s.at-s.writing, unix.SYNC_FILE_RANGE_WRITE)
	if size := s.writing - s.cached; size > 0 {
		if err := unix.SyncFileRange(descriptor, s.cached, size, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); !errors.Is(err, unix.ENOSYS) {
			s.err = cmp.Or(s.err, sorter.SpillError(s.dir, err))
		}
		_ = unix.Fadvise(descriptor, s.cached, size, unix.FADV_DONTNEED)
	}
	s.cached, s.writing = s.writing, s.at
}
