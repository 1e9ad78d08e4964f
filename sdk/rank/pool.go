package rank

import (
	"context"
	"sync"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const maxIdle = 8

// pool has a connection for each request that is under way.
type pool struct {
	address, key string

	mu     sync.Mutex // guards the rest
	open   map[*connection]bool
	idle   []*connection
	closed bool
}

// borrow returns a connection to give back or discard.
func (p *pool) borrow(ctx context.Context) (*connection, error) {
	if c, err := p.takeIdle(); c != nil || err != nil {
		return c, err
	}
	c, err := dial(ctx, p.address, p.key)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return nil, ErrClosed
	}
	p.open[c] = true
	return c, nil
}

func (p *pool) takeIdle() (c *connection, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c, nil
}

func (p *pool) giveBack(c *connection) {
	p.mu.Lock()
	kept := !p.closed && len(p.idle) < maxIdle
	if kept {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !kept {
		p.discard(c)
	}
}

func (p *pool) discard(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, c)
	c.close()
}

// close leaves borrowed connections' windows to their borrowers, who may be copying.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.open {
		_ = c.socket.Close()
	}
	for _, c := range p.idle {
		c.close()
	}
	p.open, p.idle, p.closed = nil, nil, true
}

// explain words the error of a connection that has broken.
func (p *pool) explain(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	return failuref(protocol.PeerLost, "this rank's runner is lost: %v", err)
}
