package collective

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// Lanes is how many segments of one operation are under way at a time.
	Lanes = 4
	// MaxSegment is the largest piece of a buffer that is asked for.
	MaxSegment = 2 << 20
	// Small enough to stay in a core's cache between being copied and being reduced.
	baseSegment = 512 << 10
)

// Span is a piece of a buffer, and the lane that works on it. Each lane has one span at a time.
type Span struct{ Lane, Offset, Bytes int }

// Buffer is a rank's array, which the engine sees a span at a time.
type Buffer interface {
	Len() int
	// Load returns a span's content. Writing to it is allowed if Commit follows.
	Load(ctx context.Context, s Span) ([]byte, error)
	// Stage returns memory to write a span's new content to.
	Stage(ctx context.Context, s Span) ([]byte, error)
	// Commit makes what was written the array's.
	Commit(s Span)
}

// Bytes is a Buffer that the engine reaches directly.
type Bytes []byte

// Len implements Buffer.
func (b Bytes) Len() int { return len(b) }

// Load implements Buffer.
func (b Bytes) Load(_ context.Context, s Span) ([]byte, error) {
	return b[s.Offset : s.Offset+s.Bytes], nil
}

// Stage implements Buffer.
func (b Bytes) Stage(ctx context.Context, s Span) ([]byte, error) { return b.Load(ctx, s) }

// Commit implements Buffer.
func (Bytes) Commit(Span) {}

func store(ctx context.Context, b Buffer, s Span, data []byte) error {
	staged, err := b.Stage(ctx, s)
	if err != nil {
		return err
	}
	copy(staged, data)
	b.Commit(s)
	return nil
}

// loadAll asks all ranks at once, so that they copy side by side.
func loadAll(ctx context.Context, calls []*Call, s Span) ([][]byte, error) {
	views := make([][]byte, len(calls))
	var loading errgroup.Group
	for i, call := range calls {
		load := func() (err error) {
			views[i], err = call.In.Load(ctx, s)
			return err
		}
		if _, direct := call.In.(Bytes); direct {
			_ = load() // cannot fail
		} else {
			loading.Go(load)
		}
	}
	return views, loading.Wait()
}

// segments cuts parts of equal size into spans, and numbers them across the parts.
type segments struct{ parts, partBytes, segmentBytes int }

func (g segments) perPart() int { return (g.partBytes + g.segmentBytes - 1) / g.segmentBytes }

// each deals the spans out to the lanes, in the same way on every node. Offsets are within the part.
func (g segments) each(ctx context.Context, work func(ctx context.Context, number, part int, s Span) error) error {
	perPart := g.perPart()
	lanes, ctx := errgroup.WithContext(ctx)
	for lane := range min(Lanes, g.parts*perPart) {
		lanes.Go(func() error {
			for number := lane; number < g.parts*perPart; number += Lanes {
				offset := number % perPart * g.segmentBytes
				if err := work(ctx, number, number/perPart, Span{lane, offset, min(g.segmentBytes, g.partBytes-offset)}); err != nil {
					return err
				}
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
			}
			return nil
		})
	}
	return lanes.Wait()
}

func (s Span) shifted(by int) Span { return Span{s.Lane, s.Offset + by, s.Bytes} }

// Scratch memory is needed for at most a base segment, or for half of the largest.
var scratch = sync.Pool{New: func() any { return new([MaxSegment / 2]byte) }}

func borrow(bytes int) (buffer []byte, giveBack func()) {
	whole := scratch.Get().(*[MaxSegment / 2]byte)
	return whole[:bytes], func() { scratch.Put(whole) }
}
