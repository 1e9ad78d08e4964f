//go:build linux

package dataplane

import (
	"context"
	"io/fs"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// conveyor reads a request's input and writes its output, at any offsets, through the whole window.
type conveyor struct {
	window *window
	ctx    context.Context

	mu     sync.Mutex // guards the rest, and the window
	used   int64      // of the window, by what the rank may not yet have copied out
	moved  int64      // in either direction
	closed bool
}

const conveyedBytes = 1 << 20

func (c *conveyor) ReadAt(p []byte, offset int64) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for chunk := range slices.Chunk(p, conveyedBytes) {
		loaded, err := c.load(offset+int64(n), int64(len(chunk)))
		if err != nil {
			return n, err
		}
		n += copy(chunk, loaded)
	}
	return n, nil
}

// Load returns some of the input where it lies in the window.
func (c *conveyor) Load(offset, bytes int64) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.load(offset, bytes)
}

// load finds the window free, since the rank obeys in order.
func (c *conveyor) load(offset, bytes int64) ([]byte, error) {
	if c.closed {
		return nil, fs.ErrClosed
	}
	c.used, c.moved = 0, c.moved+bytes
	return c.window.memory.bytes[:bytes], c.window.copyIn(c.ctx, protocol.Copy{ArrayOffset: uint64(offset), Bytes: uint64(bytes)})
}

func (c *conveyor) WriteAt(p []byte, offset int64) (n int, err error) {
	for chunk := range slices.Chunk(p, conveyedBytes) {
		err := c.Emit(offset+int64(n), int64(len(chunk)), func(room []byte, ready func(from, to int64)) error {
			n += copy(room, chunk)
			ready(0, int64(len(chunk)))
			return nil
		})
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

// Emit has fill write some of the output into the window. The rank copies each range that is said to be ready.
func (c *conveyor) Emit(offset, bytes int64, fill func(room []byte, ready func(from, to int64)) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.used+bytes > windowBytes {
		if _, err := c.load(0, 0); err != nil { // of nothing, for its answer
			return err
		}
	}
	start := c.used
	c.used, c.moved = c.used+bytes, c.moved+bytes
	return fill(c.window.memory.bytes[start:c.used], func(from, to int64) {
		c.window.direct(protocol.KindCopyOut, protocol.Copy{ArrayOffset: uint64(offset + from), WindowOffset: uint64(start + from), Bytes: uint64(to - from)})
	})
}

func (c *conveyor) movedBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.moved
}

// close returns when the window is free for the next request.
func (c *conveyor) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}
