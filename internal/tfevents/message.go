package tfevents

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is the unread rest of a protocol buffer. It is streamed, since one may hold a video beside a scalar.
type message struct {
	in   *bufio.Reader
	left int64
}

// field has either a varint, or the bytes of any other type of value, which last until the next field.
type field struct {
	number protowire.Number
	varint uint64
	message
}

// fields ends early at anything malformed, and always consumes the whole message.
func (m *message) fields() iter.Seq[*field] {
	return func(yield func(*field) bool) {
		defer m.skip()
		for f := new(field); m.next(f); {
			more := yield(f)
			if f.skip(); !more {
				return
			}
		}
	}
}

func (m *message) next(f *field) bool {
	tag, err := binary.ReadUvarint(m)
	if err != nil {
		return false
	}
	number, kind := protowire.DecodeTag(tag)
	var varint, length uint64
	switch kind {
	case protowire.VarintType:
		varint, err = binary.ReadUvarint(m)
	case protowire.BytesType:
		length, err = binary.ReadUvarint(m)
	case protowire.Fixed32Type:
		length = 4
	case protowire.Fixed64Type:
		length = 8
	default:
		return false
	}
	if err != nil || length > uint64(m.left) {
		return false
	}
	m.left -= int64(length)
	*f = field{number, varint, message{m.in, int64(length)}}
	return true
}

func (m *message) ReadByte() (byte, error) {
	if m.left == 0 {
		return 0, io.EOF
	}
	m.left--
	return m.in.ReadByte()
}

// bytes returns no more than so many. Like skip, it leaves a failure to read for the record's checksum to show.
func (m *message) bytes(most int64) []byte {
	data := make([]byte, min(m.left, most))
	_, _ = io.ReadFull(m.in, data)
	m.left -= int64(len(data))
	return data
}

func (m *message) skip() {
	_, _ = m.in.Discard(int(m.left))
	m.left = 0
}
