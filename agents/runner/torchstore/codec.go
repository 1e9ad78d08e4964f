package torchstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Far beyond the 8 MiB and 128 Ki that PyTorch's own server takes.
const (
	maxStringBytes = 1 << 30
	maxListItems   = 1 << 24
)

var errNotUnderstood = errors.New("a request was not understood")

// decoder reads little-endian fields. After an error it returns zeros, and err says why.
type decoder struct {
	in  *bufio.Reader
	err error
}

func (d *decoder) reject(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", errNotUnderstood, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) fixed(size int) uint64 {
	var field [8]byte
	if d.err == nil {
		_, d.err = io.ReadFull(d.in, field[:size])
	}
	if d.err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(field[:])
}

func (d *decoder) u8() byte    { return byte(d.fixed(1)) }
func (d *decoder) u32() uint32 { return uint32(d.fixed(4)) }
func (d *decoder) i64() int64  { return int64(d.fixed(8)) }

func (d *decoder) length(limit uint64) int {
	length := d.fixed(8)
	if length > limit {
		d.reject("it claims a length of %d", length)
		return 0
	}
	return int(length)
}

// str grows with what arrives, not with what is claimed.
func (d *decoder) str() string {
	var text strings.Builder
	for missing := d.length(maxStringBytes); missing > 0 && d.err == nil; {
		var piece []byte
		piece, d.err = d.in.Peek(min(missing, d.in.Size()))
		text.Write(piece)
		_, _ = d.in.Discard(len(piece))
		missing -= len(piece)
	}
	return text.String()
}

// strs reads a list whose items are each so many strings.
func (d *decoder) strs(perItem int) []string {
	var list []string
	for count := d.length(maxListItems) * perItem; count > 0 && d.err == nil; count-- {
		list = append(list, d.str())
	}
	return list
}

func encodeI64(number int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(number)) }

func appendStrings(reply []byte, values ...string) []byte {
	for _, value := range values {
		reply = append(binary.LittleEndian.AppendUint64(reply, uint64(len(value))), value...)
	}
	return reply
}
