// Package protocol defines what a rank and its runner say to each other, over Unix
// sockets. The Python SDK's _wire.py is its other implementation.
//
// A process opens as many connections as it has calls under way. Each starts with
// Hello and then carries one request at a time, which ends with Result or Failure.
// Until then the runner may direct the rank to copy between the caller's arrays and
// the connection's window, which is shared memory. So an SDK holds no algorithm, and
// gives a call up by closing its connection. Numbers are little-endian.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Version is that of all in this package.
const Version = 1

// The variables that tell a rank where its runner is, and prove which rank it is.
const (
	AddressVariable = "RANKYARD_RUNNER" // @ stands for the NUL of an abstract socket
	KeyVariable     = "RANKYARD_RANK_KEY"
)

const (
	// InlineBytes is the size up to which an array travels in the request or the result itself.
	InlineBytes = 64 << 10
	// MaxBody bounds a frame.
	MaxBody = 1 << 20
	// MaxLongBody bounds a body that comes in several.
	MaxLongBody = 1 << 30
	// HeaderBytes precede each body: its length in 32 bits, and its Kind in 8.
	HeaderBytes = 5
)

// Kind says what a frame's body is.
type Kind uint8

// From the rank.
const (
	KindHello      Kind = 1  // JSON Hello; the result is JSON Welcome, with the window's descriptor
	KindOpenGroup  Kind = 2  // JSON OpenGroup; the result is the group's 64-bit id
	KindCollective Kind = 3  // Collective; the result is its 64-bit number in the group, and any inline output
	KindCopied     Kind = 4  // empty; answers KindCopyIn
	KindAllocate   Kind = 5  // a 64-bit size; the result is a 64-bit region id, with its descriptor
	KindFree       Kind = 6  // a region id; no answer
	KindVote       Kind = 7  // Vote; the result is the 64-bit outcome of the vote before
	KindMetrics    Kind = 8  // Metrics; no answer
	KindJoin       Kind = 9  // JSON Join; the result is a JSON array of Worker; Fragments flow from then on
	KindLeave      Kind = 10 // a time-out as a float64; the result is empty
	KindFragment   Kind = 11 // Fragment, in either direction; as a first request, it makes a connection that only calls
	KindCheckpoint Kind = 12 // JSON CheckpointRequest; the result is JSON
	KindShuffle    Kind = 13 // JSON ShuffleRequest; the result is JSON
	KindTensor     Kind = 14 // JSON TensorRequest; the result is JSON
	KindRows       Kind = 15 // Rows; the result is empty
	KindIndex      Kind = 16 // JSON IndexRequest; the result is JSON
	KindPoll       Kind = 17 // Poll; the result is a 64-bit 1 if the trainer has to Advance, or else 0
)

// KindMore carries, in either direction, the start of the next frame's body, which is too long for one.
const KindMore Kind = 127

// From the runner.
const (
	KindResult  Kind = 128
	KindFailure Kind = 129 // a Cause and text
	KindCopyIn  Kind = 130 // Copy, from the input to the window
	KindCopyOut Kind = 131 // Copy, from the window to the output; no answer
)

// ErrMalformed is wrapped by every error about a frame's content.
var ErrMalformed = errors.New("a malformed frame")

// ReadFrame reads one frame, with any KindMore before it, into buffer if that is large enough.
func ReadFrame(r io.Reader, buffer []byte) (Kind, []byte, error) {
	for body := buffer[:0]; ; {
		held := len(body)
		body = slices.Grow(body, HeaderBytes)
		header := body[held:][:HeaderBytes]
		if _, err := io.ReadFull(r, header); err != nil {
			return 0, nil, err
		}
		length, kind := int(binary.LittleEndian.Uint32(header)), Kind(header[4])
		if length > MaxBody || held+length > MaxLongBody {
			return 0, nil, fmt.Errorf("%w of %d bytes", ErrMalformed, held+length)
		}
		body = slices.Grow(body, length)[:held+length]
		if _, err := io.ReadFull(r, body[held:]); err != nil || kind != KindMore {
			return kind, body, err
		}
	}
}

// AppendFrame appends a frame whose body is the parts, joined.
func AppendFrame(to []byte, kind Kind, parts ...[]byte) []byte {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	if length > MaxBody {
		body := slices.Concat(parts...)
		for ; len(body) > MaxBody; body = body[MaxBody:] {
			to = AppendFrame(to, KindMore, body[:MaxBody])
		}
		return AppendFrame(to, kind, body)
	}
	to = append(binary.LittleEndian.AppendUint32(slices.Grow(to, HeaderBytes+length), uint32(length)), byte(kind))
	for _, part := range parts {
		to = append(to, part...)
	}
	return to
}

// Cause sorts failures by what a caller can do about them.
type Cause uint8

// The causes of a failure.
const (
	Invalid  Cause = iota // the call makes no sense
	Timeout               // someone did not arrive
	Mismatch              // ranks disagree about the call
	PeerLost              // a rank that the call needs is gone
	Corrupt               // stored data is damaged
)

// Error is a failure that is meant for the rank.
type Error struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error.
func Errorf(cause Cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// Hello opens a connection.
type Hello struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
}

// Welcome says who the rank is.
type Welcome struct {
	Index       int    `json:"index"` // among all roles' ranks
	Role        string `json:"role"`
	Rank        int    `json:"rank"`
	Attempt     int    `json:"attempt"`
	Roles       []Role `json:"roles"`
	WindowBytes int    `json:"window_bytes"`
}

// Role is one of the job's roles, whose ranks have the indexes from First on.
type Role struct {
	Name  string `json:"name"`
	First int    `json:"first"`
	Size  int    `json:"size"`
}

// OpenGroup names a group. It waits for nobody; all who give the same name and members get the same group.
type OpenGroup struct {
	Name    string `json:"name"`
	Members []int  `json:"members"` // indexes, in the order of their ranks in the group
}

// Join makes a rank a worker for remote calls, once all members have joined.
type Join struct {
	Name    string  `json:"name"`
	Members []int   `json:"members"`
	Timeout float64 `json:"timeout"`
}

// Worker is a rank that has joined.
type Worker struct {
	Name  string `json:"name"`
	Index int    `json:"index"`
	IP    string `json:"ip"`
	Port  int    `json:"port"`
}
