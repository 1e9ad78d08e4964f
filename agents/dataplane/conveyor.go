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
	used   int        // of the window, by what the rank may not yet have copied out
	closed bool
}

const conveyedBytes = 1 << 20

func (c *conveyor) ReadAt(p []byte, offset int64) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for chunk := range slices.Chunk(p, conveyedBytes) {
		if c.closed {
			return n, fs.ErrClosed
		}
		if err := c.window.copyIn(c.ctx, protocol.Copy{ArrayOffset: uint64(offset) + uint64(n), Bytes: uint64(len(chunk))}); err != nil {
			return n, err
		}
		n += copy(chunk, c.window.memory.bytes)
	}
	return n, nil
}

func (c *conveyor) WriteAt(p []byte, offset int64) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for chunk := range slices.Chunk(p, conveyedBytes) {
		if c.closed {
			return n, fs.ErrClosed
		}
		if c.used+len(chunk) > windowBytes {
			if err := c.window.copyIn(c.ctx, protocol.Copy{}); err != nil { // of nothing, for its answer
				return n, err
			}
			c.used = 0
		}
		copy(c.window.memory.bytes[c.used:], chunk)
		c.window.direct(protocol.KindCopyOut, protocol.Copy{ArrayOffset: uint64(offset) + uint64(n), WindowOffset: uint64(c.used), Bytes: uint64(len(chunk))})
		c.used, n = c.used+len(chunk), n+len(chunk)
	}
	return n, nil
}

// close returns when the window is free for the next request.
func (c *conveyor) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}
