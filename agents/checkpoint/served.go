//go:build linux

package checkpoint

import (
	"fmt"
	"io"
	"time"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Caller is a rank whose state may have tensors that the runners serve. Their bytes never pass through it.
type Caller interface {
	together.Caller
	// Served returns the rows that an entry stands for.
	Served(entry protocol.StateTensor) (Rows, error)
}

// Rows are part of a served tensor.
type Rows interface {
	io.ReaderAt
	io.WriterAt
	// KeepStill has writes wait until release is called, which it must be also after an error.
	KeepStill() (release func(), err error)
}

// withServed is a rank's input, with served tensors at their offsets.
type withServed struct {
	input  io.ReaderAt
	served map[[2]int64]Rows // by their range in it
}

// ReadAt is for a range within one tensor.
func (w withServed) ReadAt(p []byte, offset int64) (int, error) {
	for span, rows := range w.served {
		if span[0] <= offset && offset < span[1] {
			return rows.ReadAt(p, offset-span[0])
		}
	}
	return w.input.ReadAt(p, offset)
}

// takeServed copies served tensors to the buffer, beside what the rank has copied, or else has them streamed with that.
// Those are read more than once, so no role may write them until the releases are called.
func (p *part) takeServed(caller Caller, staged *protocol.Stage, b *buffer) (releases []func(), err error) {
	started, source := time.Now(), withServed{caller, map[[2]int64]Rows{}}
	for _, t := range staged.Tensors {
		span := [2]int64{t.At, t.At + arrayOf(t).Bytes()}
		if t.Served == 0 || source.served[span] != nil {
			continue
		}
		rows, err := caller.Served(t)
		if err == nil && !staged.Streamed {
			_, err = rows.ReadAt(b.mapping[span[0]:span[1]], 0)
		} else if err == nil {
			releases = append(releases, nil)
			releases[len(releases)-1], err = rows.KeepStill()
		}
		if err != nil {
			return releases, fmt.Errorf("%q: %w", t.Name, err)
		}
		source.served[span] = rows
	}
	p.source, p.blocked = source, p.blocked+time.Since(started)
	return releases, nil
}

// destination returns where a wanted tensor is to be written.
func destination(caller Caller, wanted protocol.StateTensor) (io.WriterAt, error) {
	if wanted.Served != 0 {
		return caller.Served(wanted)
	}
	return io.NewOffsetWriter(caller, wanted.At), nil
}
