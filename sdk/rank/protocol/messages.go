package protocol

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

// Operation is what a Collective does.
type Operation uint8

// The operations. The first three work in place, on the input.
const (
	Barrier Operation = iota
	Broadcast
	AllReduce
	ReduceScatter
	AllGather
	AllToAll
	Send
	Receive
	operations
)

func (o Operation) String() string {
	return [...]string{"barrier", "broadcast", "all_reduce", "reduce_scatter", "all_gather", "all_to_all", "send", "recv"}[o]
}

// Reduction is how numbers are combined.
type Reduction uint8

// The reductions.
const (
	Sum Reduction = iota
	Product
	Min
	Max
	Average
	reductions
)

func (r Reduction) String() string { return [...]string{"sum", "product", "min", "max", "avg"}[r] }

// Array says where a call's input or output is: in the frame, if it has at most
// InlineBytes; or else in a shared region; or else, with region 0, in the rank's own
// memory, to be copied through the window.
type Array struct{ Bytes, Region, Offset uint64 }

// Inline reports whether the array travels in the frame.
func (a Array) Inline() bool { return a.Bytes <= InlineBytes }

// Collective is one rank's call of an operation on a group.
type Collective struct {
	Group     uint64
	Operation Operation
	Reduction Reduction
	Peer      int     // a broadcast's source, a send's destination, a receive's source
	Tag       int64   // a receive matches only a send with the same
	Timeout   float64 // in seconds
	Rows      uint64  // the input's length along axis 0, where the operation splits it evenly
	ItemBytes int
	In, Out   Array    // a receive has only Out; an operation in place has only In
	Type      string   // NumPy's name for it; for a barrier, any text that the ranks must agree on
	Splits    []uint64 // for an uneven all-to-all: the bytes for each rank, then those from each
	Data      []byte   // the input, if it is inline
}

// Append encodes the body.
func (c Collective) Append(to []byte) []byte {
	to = AppendWords(append(to, byte(c.Operation), byte(c.Reduction)),
		c.Group, uint64(c.Peer), uint64(c.Tag), math.Float64bits(c.Timeout), c.Rows, uint64(c.ItemBytes),
		c.In.Bytes, c.In.Region, c.In.Offset, c.Out.Bytes, c.Out.Region, c.Out.Offset, uint64(len(c.Type)), uint64(len(c.Splits)))
	return append(AppendWords(append(to, c.Type...), c.Splits...), c.Data...)
}

// No array is larger, so sums of sizes cannot overflow.
const maxArrayBytes = 1 << 44

// ParseCollective decodes a body, which Data goes on pointing into.
func ParseCollective(body []byte) (Collective, error) {
	d := decoder{rest: body}
	c := Collective{Operation: Operation(d.byte()), Reduction: Reduction(d.byte()), Group: d.word(), Peer: int(d.word()), Tag: int64(d.word())}
	c.Timeout, c.Rows, c.ItemBytes = math.Float64frombits(d.word()), d.word(), int(d.size())
	c.In, c.Out = Array{d.size(), d.word(), d.size()}, Array{d.size(), d.word(), d.size()}
	typeBytes, splits := d.size(), d.size()
	c.Type = string(d.take(typeBytes))
	for ; splits > 0 && !d.failed; splits-- {
		c.Splits = append(c.Splits, d.size())
	}
	if c.In.Inline() {
		c.Data = d.take(c.In.Bytes)
	}
	d.failed = d.failed || c.Operation >= operations || c.Reduction >= reductions || c.ItemBytes == 0
	return c, d.finish("collective")
}

// Duration converts a time-out. Anything unreasonable means a year.
func Duration(seconds float64) time.Duration {
	const year = 365 * 24 * time.Hour
	if seconds < year.Seconds() {
		return time.Duration(max(seconds, 0) * float64(time.Second))
	}
	return year
}

// Copy directs the rank to copy bytes between an array and the window.
type Copy struct{ ArrayOffset, WindowOffset, Bytes uint64 }

// Append encodes the body.
func (c Copy) Append(to []byte) []byte {
	return AppendWords(to, c.ArrayOffset, c.WindowOffset, c.Bytes)
}

// ParseCopy decodes a body.
func ParseCopy(body []byte) (Copy, error) {
	d := decoder{rest: body}
	return Copy{d.size(), d.size(), d.size()}, d.finish("copy")
}

// Vote gives a number, of which the largest in the group is the outcome.
type Vote struct {
	Group   uint64
	Value   int64
	Timeout float64
}

// Append encodes the body.
func (v Vote) Append(to []byte) []byte {
	return AppendWords(to, v.Group, uint64(v.Value), math.Float64bits(v.Timeout))
}

// ParseVote decodes a body.
func ParseVote(body []byte) (Vote, error) {
	d := decoder{rest: body}
	return Vote{d.word(), int64(d.word()), math.Float64frombits(d.word())}, d.finish("vote")
}

// Metrics is a step and numbers to log for it. Each is encoded as its value, its name's length and its name.
type Metrics struct {
	Step   int64
	Values map[string]float64
}

// Append encodes the body.
func (m Metrics) Append(to []byte) []byte {
	to = AppendWords(to, uint64(m.Step))
	for name, value := range m.Values {
		to = append(AppendWords(to, math.Float64bits(value), uint64(len(name))), name...)
	}
	return to
}

// ParseMetrics decodes a body.
func ParseMetrics(body []byte) (Metrics, error) {
	d := decoder{rest: body}
	m := Metrics{Step: int64(d.word()), Values: map[string]float64{}}
	for len(d.rest) > 0 && !d.failed {
		value := math.Float64frombits(d.word())
		m.Values[string(d.take(d.size()))] = value
	}
	return m, d.finish("metrics")
}

// Purpose says what a Fragment is part of.
type Purpose uint8

// The purposes. A call's and a reply's content is the SDKs' business.
const (
	Call  Purpose = iota
	Reply         // echoes the call's Peer, Endpoint and ID
	Lost          // from the runner, in place of a reply; its text says why
)

// FragmentBytes is the most content in one Fragment.
const FragmentBytes = 256 << 10

// Fragment is a piece of a remote call or its reply. Those of one message come in order.
type Fragment struct {
	Purpose  Purpose
	Peer     int    // the index of the rank that it goes to, or came from
	Endpoint uint64 // the caller's connection; the runner fills it into a call
	ID       uint64 // the caller's choice
	Total    uint64 // the whole message's size
	Offset   uint64
	Data     []byte
}

// Last reports whether the fragment completes its message.
func (f Fragment) Last() bool { return f.Offset+uint64(len(f.Data)) == f.Total }

// Append encodes the body.
func (f Fragment) Append(to []byte) []byte {
	return append(AppendWords(append(to, byte(f.Purpose)), uint64(f.Peer), f.Endpoint, f.ID, f.Total, f.Offset), f.Data...)
}

// ParseFragment decodes a body, which Data goes on pointing into.
func ParseFragment(body []byte) (Fragment, error) {
	d := decoder{rest: body}
	f := Fragment{Purpose: Purpose(d.byte()), Peer: int(d.size()), Endpoint: d.word(), ID: d.word(), Total: d.size(), Offset: d.size()}
	f.Data = d.take(uint64(len(d.rest)))
	d.failed = d.failed || f.Purpose > Lost || len(f.Data) > FragmentBytes || f.Offset+uint64(len(f.Data)) > f.Total
	return f, d.finish("fragment")
}

// AppendWords encodes 64-bit numbers.
func AppendWords(to []byte, words ...uint64) []byte {
	for _, word := range words {
		to = binary.LittleEndian.AppendUint64(to, word)
	}
	return to
}

// ParseWord decodes a body that is one 64-bit number.
func ParseWord(body []byte) (uint64, error) {
	d := decoder{rest: body}
	return d.word(), d.finish("number")
}

// decoder gives zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(count uint64) []byte {
	if d.failed = d.failed || count > uint64(len(d.rest)); d.failed {
		return nil
	}
	taken := d.rest[:count:count]
	d.rest = d.rest[count:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) word() uint64 {
	if b := d.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) size() uint64 {
	size := d.word()
	if d.failed = d.failed || size > maxArrayBytes; d.failed {
		return 0
	}
	return size
}

func (d *decoder) finish(what string) error {
	if d.failed || len(d.rest) > 0 {
		return fmt.Errorf("%w: not a %s", ErrMalformed, what)
	}
	return nil
}
