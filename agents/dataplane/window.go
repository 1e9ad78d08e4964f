//go:build linux

package dataplane

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// A window has a slot for each lane of a call's input, and of its output. Only the
// pages that are used take memory.
const (
	inputSide, outputSide = 0, 1
	slots                 = 2 * collective.Lanes
	windowBytes           = slots * collective.MaxSegment
)

// window is the shared memory through which a rank copies its own arrays, as the runner directs.
type window struct {
	connection *connection
	memory     *mapping
	// The rank may not yet have copied the slot out. It obeys in order, so a copy in
	// needs no more care; but the runner must ask before it writes there itself.
	draining [slots]atomic.Bool

	asking  sync.Mutex // keeps waiting in the order of the requests
	mu      sync.Mutex // guards waiting
	waiting []chan struct{}
}

func (w *window) copyIn(ctx context.Context, c protocol.Copy) error {
	done := make(chan struct{})
	w.asking.Lock()
	w.mu.Lock()
	w.waiting = append(w.waiting, done)
	w.mu.Unlock()
	w.direct(protocol.KindCopyIn, c)
	w.asking.Unlock()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *window) direct(kind protocol.Kind, c protocol.Copy) {
	w.connection.write(kind, c.Append(make([]byte, 0, 24)))
}

func (w *window) copied() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		return fmt.Errorf("%w: no copy was asked for", protocol.ErrMalformed)
	}
	close(w.waiting[0])
	w.waiting = w.waiting[1:]
	return nil
}

// buffer is for a new call, so the rank has obeyed all that came before.
func (w *window) buffer(side, bytes int) collective.Buffer {
	for lane := range collective.Lanes {
		w.draining[side*collective.Lanes+lane].Store(false)
	}
	return windowed{w, side, bytes}
}

// windowed is an array in the rank's own memory.
type windowed struct {
	*window
	side, bytes int
}

func (b windowed) Len() int { return b.bytes }

func (b windowed) locate(s collective.Span) (slot int, c protocol.Copy, view []byte) {
	slot = b.side*collective.Lanes + s.Lane
	at := slot * collective.MaxSegment
	return slot, protocol.Copy{ArrayOffset: uint64(s.Offset), WindowOffset: uint64(at), Bytes: uint64(s.Bytes)}, b.memory.bytes[at:][:s.Bytes]
}

func (b windowed) Load(ctx context.Context, s collective.Span) ([]byte, error) {
	slot, c, view := b.locate(s)
	b.draining[slot].Store(false)
	return view, b.copyIn(ctx, c)
}

func (b windowed) Stage(ctx context.Context, s collective.Span) ([]byte, error) {
	slot, _, view := b.locate(s)
	if b.draining[slot].Swap(false) {
		return view, b.copyIn(ctx, protocol.Copy{}) // of nothing, for its answer
	}
	return view, nil
}

func (b windowed) Commit(s collective.Span) {
	slot, c, _ := b.locate(s)
	b.draining[slot].Store(true)
	b.direct(protocol.KindCopyOut, c)
}
