package rank

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// request is one whose result is a number, and then any inline output for target; or else JSON for reply.
type request struct {
	kind           protocol.Kind
	body           []byte
	source, target []byte
	tape           tape // in place of both
	mapBytes       int  // of memory that comes with the result
	bare           bool // its result is empty
	reply          any
	sequel         func(*connection) error // follows a reply, on the same connection

	// What became of it.
	sent    bool
	mapped  []byte
	settled chan struct{} // if it was given up: closed when the runner has done with it
}

func (p *pool) do(ctx context.Context, r *request) (uint64, error) {
	c, err := p.borrow(ctx)
	if err != nil {
		return 0, err
	}
	// Never interrupted, so that it is known whether the runner has the request. The runner is always reading.
	if err := c.write(r.kind, r.body); err != nil {
		p.discard(c)
		return 0, p.explain(err)
	}
	r.sent = true
	stop := context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now().Add(patience(ctx))) })
	result, err := c.await(r)
	interrupted := !stop()
	if _, answered := errors.AsType[*failure](err); err != nil && !answered {
		if interrupted {
			r.settled = p.abandon(c)
			return 0, interruption(ctx, "the other ranks")
		}
		p.discard(c)
		return 0, p.explain(err)
	}
	if interrupted {
		defer p.discard(c) // it has a deadline now
	} else {
		defer p.giveBack(c)
	}
	if err != nil {
		return 0, err
	}
	return r.take(c, result)
}

func (r *request) take(c *connection, result []byte) (number uint64, err error) {
	if r.reply != nil {
		if err := json.Unmarshal(result, r.reply); err != nil || r.sequel == nil {
			return 0, err
		}
		return 0, r.sequel(c)
	}
	if r.bare {
		return 0, nil
	}
	if len(result) < 8 {
		return 0, protocol.ErrMalformed
	}
	if copy(r.target, result[8:]); r.mapBytes > 0 {
		r.mapped, err = c.mapReceived(r.mapBytes)
	}
	return binary.LittleEndian.Uint64(result), err
}

// abandon hangs up, and goes on listening only to learn when the runner has hung up too.
func (p *pool) abandon(c *connection) (settled chan struct{}) {
	settled = make(chan struct{})
	_ = c.socket.CloseWrite()
	_ = c.socket.SetReadDeadline(time.Time{})
	go func() {
		defer close(settled)
		_, _ = io.Copy(io.Discard, c.in)
		p.discard(c)
	}()
	return settled
}
