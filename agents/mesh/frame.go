package mesh

import (
	"encoding/binary"
	"fmt"
)

// MaxPayload bounds every frame.
const MaxPayload = 4 << 20

// class is one of the streams between two nodes.
type class uint8

const (
	control class = iota
	bulk
	calls
	classes
)

type kind uint8

const (
	kindVoid    kind = iota // takes the place of bulk data that was withdrawn
	kindService             // for a Handler
	kindPost                // for Take
	kindClear               // a buffer awaits the data with this tag
	kindData
	kinds
)

// Tag pairs a message with the one wait for it.
type Tag struct{ Context, Sequence, Step uint64 }

// header is little-endian on the wire: kind, service, two zero bytes, a 32-bit length, and the tag.
type header struct {
	kind    kind
	service Service
	length  int
	tag     Tag
}

const headerBytes = 32

func (h header) append(to []byte) []byte {
	to = binary.LittleEndian.AppendUint32(append(to, byte(h.kind), byte(h.service), 0, 0), uint32(h.length))
	for _, field := range [...]uint64{h.tag.Context, h.tag.Sequence, h.tag.Step} {
		to = binary.LittleEndian.AppendUint64(to, field)
	}
	return to
}

func parseHeader(b [headerBytes]byte) (header, error) {
	field := func(at int) uint64 { return binary.LittleEndian.Uint64(b[at:]) }
	h := header{kind(b[0]), Service(b[1]), int(binary.LittleEndian.Uint32(b[4:])), Tag{field(8), field(16), field(24)}}
	if h.kind >= kinds || h.service >= services || b[2] != 0 || b[3] != 0 || h.length > MaxPayload {
		return h, fmt.Errorf("a frame's header is malformed: %x", b[:8])
	}
	return h, nil
}

// frame is a message until it has been acknowledged.
type frame struct {
	own      []byte // the header, and the payload unless that is borrowed
	borrowed []byte
	acked    chan struct{} // only with a borrowed payload
}

func newFrame(h header, payload []byte) *frame {
	if len(payload) > MaxPayload {
		panic(fmt.Sprintf("mesh: a message of %d bytes", len(payload)))
	}
	h.length = len(payload)
	return &frame{own: append(h.append(make([]byte, 0, headerBytes+len(payload))), payload...)}
}
