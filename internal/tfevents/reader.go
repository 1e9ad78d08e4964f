// Package tfevents reads the scalars in TensorBoard's event files, also while they are being written.
//
// A file is a series of TFRecords, each holding one Event message:
//
//	length (8 bytes)   its checksum (4)   the message   its checksum (4)
package tfevents

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"
)

const lengthBytes, checksumBytes, headerBytes = 8, 4, lengthBytes + checksumBytes

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Reader remembers how far it has got in one file. Its zero value is at the start.
// However large a record is, it keeps only the scalars in memory.
type Reader struct {
	offset     int64
	damaged    bool
	scalarTags map[string]bool // some writers say only once that a tag's tensors are scalars
}

// Damaged reports whether it has had to pass over anything.
func (r *Reader) Damaged() bool { return r.damaged }

// ReadUpTo gives take each new event that has scalars. A record that does not end within size is left for a later call.
func (r *Reader) ReadUpTo(file io.ReaderAt, size int64, take func(Event)) error {
	in := bufio.NewReaderSize(io.NewSectionReader(file, r.offset, max(size-r.offset, 0)), 64<<10)
	body := bufio.NewReader(nil)
	for size-r.offset >= headerBytes+checksumBytes {
		header, err := in.Peek(headerBytes)
		if err != nil {
			return err
		}
		if !matches(crc32.Checksum(header[:lengthBytes], castagnoli), header[lengthBytes:]) {
			_, _ = in.Discard(1) // the next record may begin anywhere
			r.offset, r.damaged = r.offset+1, true
			continue
		}
		length := binary.LittleEndian.Uint64(header)
		if length > uint64(size-r.offset-headerBytes-checksumBytes) {
			return nil
		}
		_, _ = in.Discard(headerBytes)
		checksum := crc32.New(castagnoli)
		body.Reset(io.TeeReader(io.LimitReader(in, int64(length)), checksum))
		event := r.event(&message{body, int64(length)})
		var footer [checksumBytes]byte
		if _, err := io.ReadFull(in, footer[:]); err != nil {
			return err
		}
		r.offset += headerBytes + int64(length) + checksumBytes
		if !matches(checksum.Sum32(), footer[:]) {
			r.damaged = true
		} else if len(event.Scalars) > 0 {
			take(event)
		}
	}
	return nil
}

// matches compares a CRC-32C with one in a file, where they are masked.
func matches(checksum uint32, stored []byte) bool {
	return bits.RotateLeft32(checksum, -15)+0xa282ead8 == binary.LittleEndian.Uint32(stored)
}
