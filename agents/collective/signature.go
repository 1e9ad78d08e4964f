package collective

import (
	"fmt"
	"hash/fnv"

	"github.com/rankyard/rankyard/agents/collective/kernel"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Signature is what all ranks' calls of one operation must have in common.
type Signature struct {
	Operation protocol.Operation
	Reduction protocol.Reduction
	Peer      int
	Type      string
	Label     string // what to call it instead, if it serves something else
	ItemBytes int
	Bytes     int // of the input, or of what is received; 0 for an uneven all-to-all
	Rows      uint64
	Uneven    bool
}

func (s Signature) hash() uint64 {
	hash := fnv.New64a()
	uneven := uint64(0)
	if s.Uneven {
		uneven = 1
	}
	_, _ = hash.Write(append(protocol.AppendWords(make([]byte, 0, 80),
		uint64(s.Operation), uint64(s.Reduction), uint64(s.Peer), uint64(s.ItemBytes), uint64(s.Bytes), s.Rows, uneven), s.Type+"/"+s.Label...))
	return hash.Sum64()
}

func (s Signature) reduces() bool {
	return s.Operation == protocol.AllReduce || s.Operation == protocol.ReduceScatter
}

func (s Signature) splitsEvenly() bool {
	return s.Operation == protocol.ReduceScatter || s.Operation == protocol.AllToAll && !s.Uneven
}

func (s Signature) content() string { return words.Count(s.Bytes/s.ItemBytes, s.Type+" value") }

// String words the call: "all_reduce (sum) of 8 float32 values".
func (s Signature) String() string {
	text := s.Operation.String()
	switch {
	case s.Label != "":
		return s.Label
	case s.Operation == protocol.Barrier:
		return text
	case s.Uneven:
		return fmt.Sprintf("%s with uneven parts of %s values", text, s.Type)
	case s.Operation == protocol.Broadcast:
		text += fmt.Sprintf(" from rank %d", s.Peer)
	case s.reduces():
		text += fmt.Sprintf(" (%s)", s.Reduction)
	}
	if text += " of " + s.content(); s.splitsEvenly() && s.Rows != uint64(s.Bytes/s.ItemBytes) {
		text += " in " + words.Count(int(s.Rows), "row")
	}
	return text
}

// check finds what is wrong with a call that all ranks agree on. It comes after the
// agreement, so that a rank that differs is told that, together with the others.
func (s Signature) check(size int) *protocol.Error {
	t, numeric := kernel.ParseType(s.Type)
	switch {
	case s.reduces() && (!numeric || t.Size() != s.ItemBytes):
		return protocol.Errorf(protocol.Invalid, "%s: only floats, integers and booleans can be reduced", s)
	case s.Operation == protocol.Broadcast && (s.Peer < 0 || s.Peer >= size):
		return protocol.Errorf(protocol.Invalid, "%s: the group has %s", s, words.Count(size, "rank"))
	case s.splitsEvenly() && (s.Rows%uint64(size) != 0 || s.Bytes%(size*s.ItemBytes) != 0):
		return protocol.Errorf(protocol.Invalid, "%s: %s cannot be split evenly among %d ranks", s, words.Count(int(s.Rows), "row"), size)
	}
	return nil
}

// checkShape refuses a call whose own parts do not fit together, which no SDK makes.
func (c *Call) checkShape() error {
	if len(c.Type)+len(c.Label) > protocol.InlineBytes { // notices quote them, and must fit into a message
		return protocol.Errorf(protocol.Invalid, "%s: the type's name or the label is too long", c.Operation)
	}
	size, in, out := c.Group.Size(), c.In.Len(), c.Out.Len()
	var fits bool
	switch {
	case c.Uneven:
		fits = c.Operation == protocol.AllToAll && len(c.Splits) == 2*size && sum(c.Splits[:size]) == in && sum(c.Splits[size:]) == out
	case c.Operation == protocol.Receive:
		fits = out == c.Bytes
	case c.Operation == protocol.AllGather:
		fits = in == c.Bytes && out == in*size
	case c.Operation == protocol.ReduceScatter:
		fits = in == c.Bytes && (out == in/size || c.check(size) != nil)
	case c.Operation == protocol.Send:
		fits = in == c.Bytes
	default:
		fits = in == c.Bytes && out == in
	}
	if !fits || c.Bytes%c.ItemBytes != 0 {
		return protocol.Errorf(protocol.Invalid, "%s: an input of %d bytes and an output of %d do not fit %s", c.Signature, in, out, words.Count(size, "rank"))
	}
	return nil
}

func sum(sizes []uint64) (total int) {
	for _, size := range sizes {
		total += int(size)
	}
	return total
}

// small reports whether the operation's whole content can ride on the agreement.
func (c *Call) small() bool { return !c.Uneven && c.sharedBytes() <= protocol.InlineBytes }

// sharedBytes is the size of that content.
func (c *Call) sharedBytes() int {
	if c.Operation == protocol.AllGather || c.Operation == protocol.AllToAll {
		return c.Bytes * c.Group.Size()
	}
	return c.Bytes
}

// arithmetic is a signature's reduction.
type arithmetic struct {
	op      kernel.Op
	t       kernel.Type
	divisor int // for an average; otherwise 0
}

func (s Signature) arithmetic(size int) arithmetic {
	if !s.reduces() {
		return arithmetic{op: kernel.Max, t: kernel.Uint8} // each byte has one source, and is 0 elsewhere
	}
	t, _ := kernel.ParseType(s.Type)
	a := arithmetic{op: [...]kernel.Op{kernel.Sum, kernel.Product, kernel.Min, kernel.Max, kernel.Sum}[s.Reduction], t: t}
	if s.Reduction == protocol.Average {
		a.divisor = size
	}
	return a
}

func (a arithmetic) combine(dst, first, second []byte) { kernel.Reduce(a.op, a.t, dst, first, second) }

// fold combines parts in order. dst may be the first of them.
func (a arithmetic) fold(dst []byte, parts [][]byte) {
	if len(parts) == 1 {
		copy(dst, parts[0])
		return
	}
	a.combine(dst, parts[0], parts[1])
	for _, part := range parts[2:] {
		a.combine(dst, dst, part)
	}
}

// conclude is the last step, once all ranks' values are in.
func (a arithmetic) conclude(data []byte) {
	if a.divisor > 1 {
		kernel.Divide(a.t, data, a.divisor)
	}
}
