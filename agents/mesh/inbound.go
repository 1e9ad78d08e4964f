package mesh

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
)

// Small frames are acknowledged together, by the heartbeat or once they come to this much.
const ackAfterBytes = pushWindow / 4

// inbound is the receiving end of a stream.
type inbound struct {
	mu       sync.Mutex // guards the rest, and orders acknowledgements
	conn     net.Conn
	finished chan struct{} // closed when conn's reader has returned
	received uint64
}

func (m *Mesh) accept() {
	for {
		conn, err := m.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			wake.Sleep(m.ctx, redialPause) // out of descriptors
			continue
		}
		m.running.Go(func() { m.serve(conn) })
	}
}

func (m *Mesh) serve(conn net.Conn) {
	ctx, hangUp := context.WithCancel(m.ctx)
	defer hangUp()
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	r := reader{mesh: m, conn: conn}
	var predecessor chan struct{}
	finished := make(chan struct{})
	defer close(finished)
	_ = conn.SetReadDeadline(time.Now().Add(silence))
	err := m.config.admit(conn, func(c claim) (uint64, error) {
		if m.peers[c.From].ctx.Err() != nil {
			return 0, m.lostError(int(c.From))
		}
		r.from, r.inbound = int(c.From), &m.peers[c.From].in[c.Class]
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.inbound.conn != nil {
			_ = r.inbound.conn.Close()
		}
		predecessor, r.inbound.conn, r.finished = r.finished, conn, finished
		return r.received, nil
	})
	if err == nil {
		// A lost peer must not hear heartbeats, or it would wait for answers that never come.
		defer context.AfterFunc(m.peers[r.from].ctx, hangUp)()
		_ = conn.SetReadDeadline(time.Time{})
		m.running.Go(func() {
			for wake.Sleep(ctx, min(heartbeat, m.config.Timeout/4)) {
				r.acknowledge()
			}
		})
	}
	if predecessor != nil {
		<-predecessor // it may still be handing over its last frame
	}
	if err == nil {
		_ = r.read(conn) // the sender notices too, and dials again
	}
}

// reader takes the frames of one connection.
type reader struct {
	*inbound
	mesh *Mesh
	conn net.Conn
	from int
}

var errReplaced = errors.New("a newer connection has taken over")

func (r reader) read(source io.Reader) error {
	in := bufio.NewReaderSize(source, 16<<10)
	for unacked := 0; ; {
		var raw [headerBytes]byte
		if _, err := io.ReadFull(in, raw[:]); err != nil {
			return err
		}
		h, err := parseHeader(raw)
		if err != nil {
			return err
		}
		if h.kind == kindData {
			err = r.fill(h, in)
		} else {
			err = r.deliver(h, in)
		}
		if err != nil {
			return err
		}
		if unacked += headerBytes + h.length; h.kind == kindData {
			unacked = 0
		} else if unacked >= ackAfterBytes {
			r.acknowledge()
			unacked = 0
		}
	}
}

// count takes a whole frame as received, unless the next connection has been told that it was not.
func (r reader) count() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inbound.conn != r.conn {
		return errReplaced
	}
	if r.mesh.peers[r.from].ctx.Err() != nil {
		return r.mesh.lostError(r.from)
	}
	r.received++
	return nil
}

func (r reader) acknowledge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.conn.SetWriteDeadline(time.Now().Add(silence))
	if _, err := r.conn.Write(binary.LittleEndian.AppendUint64(nil, r.received)); err != nil {
		_ = r.conn.Close()
	}
}

func (r reader) deliver(h header, in io.Reader) error {
	payload := make([]byte, h.length)
	if _, err := io.ReadFull(in, payload); err != nil {
		return err
	}
	if err := r.count(); err != nil {
		return err
	}
	switch handler := r.mesh.handlers[h.service]; {
	case h.kind == kindPost || h.kind == kindClear:
		r.mesh.mail.put(address{r.from, h.kind, h.tag}, payload)
	case h.kind == kindService && handler != nil:
		handler.Message(r.from, payload)
	}
	return nil
}

// fill reads bulk data straight into the buffer that awaits it, or drops it if that was withdrawn.
func (r reader) fill(h header, in io.Reader) error {
	landing := r.mesh.mail.claim(address{r.from, kindData, h.tag}, r.conn)
	if landing == nil {
		if _, err := io.CopyN(io.Discard, in, int64(h.length)); err != nil {
			return err
		}
		return r.confirm()
	}
	err := landing.readFrom(in, h.length)
	if err == nil {
		err = r.confirm() // first, because this node may end as soon as it has the data
	}
	landing.release(err == nil)
	return err
}

// confirm counts a frame whose sender is waiting to hear of it.
func (r reader) confirm() error {
	err := r.count()
	if err == nil {
		r.acknowledge()
	}
	return err
}
