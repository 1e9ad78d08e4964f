package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	heartbeat = time.Second
	// A connection with no acknowledgement for this long is replaced.
	silence = 5 * heartbeat
	// A runner listens for as long as it lives, so a port that stays closed means that it is dead.
	refusalsMeanDeath = 400 * time.Millisecond
	redialPause       = 25 * time.Millisecond
	// Push waits while this much is unacknowledged.
	pushWindow = 1 << 20
)

// outbound is the sending end of a stream.
type outbound struct {
	mesh  *Mesh
	peer  *peer
	node  int
	class class
	dial  sync.Once
	work  wake.Signal

	writing sync.Mutex // held while frames' bytes are in use outside mu; taken before it

	mu      sync.Mutex // guards the rest
	conn    net.Conn
	raw     syscall.RawConn // nil if conn is encrypted
	queue   []*frame        // those not yet acknowledged
	bytes   int             // in them, apart from the borrowed
	acked   uint64          // frames before them
	written int             // those of them that conn has been given
	offset  int             // and the bytes of the next
	room    chan struct{}
}

func (o *outbound) init(m *Mesh, p *peer, node int, c class) {
	o.mesh, o.peer, o.node, o.class, o.work = m, p, node, c, wake.New()
}

// start connects the stream, which is also how a peer's loss is noticed.
func (o *outbound) start() { o.dial.Do(func() { o.mesh.running.Go(o.run) }) }

func (o *outbound) enqueue(f *frame) {
	if o.peer.ctx.Err() != nil {
		return
	}
	o.start()
	idle := o.writing.TryLock()
	if idle {
		defer o.writing.Unlock()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue, o.bytes = append(o.queue, f), o.bytes+len(f.own)
	// Writing here, as far as that goes without waiting, saves a small message a change of thread.
	if idle && o.raw != nil && o.written == len(o.queue)-1 && f.acked == nil {
		_ = o.raw.Write(func(fd uintptr) bool {
			n, _ := syscall.Write(int(fd), f.own) // the writer meets any error again
			o.offset = max(n, 0)
			return true
		})
		if o.offset == len(f.own) {
			o.written, o.offset = o.written+1, 0
			return
		}
	}
	o.work.Raise()
}

func (o *outbound) hasUnwritten() bool {
	if !o.writing.TryLock() {
		return true // written already counts what is being written
	}
	defer o.writing.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written < len(o.queue)
}

func (o *outbound) awaitRoom(ctx context.Context) error {
	for o.peer.ctx.Err() == nil {
		o.mu.Lock()
		if o.bytes < pushWindow {
			o.mu.Unlock()
			return nil
		}
		if o.room == nil {
			o.room = make(chan struct{})
		}
		room := o.room
		o.mu.Unlock()
		if _, err := await(ctx, o.mesh, o.node, room); err != nil {
			return err
		}
	}
	return o.mesh.lostError(o.node)
}

// withdraw returns once a frame's borrowed payload will not be read again.
func (o *outbound) withdraw(f *frame) {
	for !o.writing.TryLock() {
		o.mu.Lock()
		if o.conn != nil {
			_ = o.conn.Close() // the only way out of a write; the rest is sent again
		}
		o.mu.Unlock()
		time.Sleep(time.Millisecond)
	}
	defer o.writing.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	f.own, f.borrowed = header{kind: kindVoid}.append(nil), nil
}

// run keeps the stream connected, until the peer is lost or the mesh is closed.
func (o *outbound) run() {
	lastHeard, lastUnrefused := time.Now(), time.Now()
	for o.peer.ctx.Err() == nil {
		err := o.converse(&lastHeard)
		if !errors.Is(err, syscall.ECONNREFUSED) {
			lastUnrefused = time.Now()
		}
		switch {
		case errors.Is(err, errVersion):
			o.mesh.losePeer(o.node, err)
		case time.Since(lastUnrefused) > refusalsMeanDeath:
			o.mesh.losePeer(o.node, errors.New("its runner has ended"))
		case time.Since(lastHeard) > o.mesh.config.Timeout:
			o.mesh.losePeer(o.node, fmt.Errorf("it could not be reached at %s for %s: %w", o.mesh.config.Addresses[o.node], o.mesh.config.Timeout, err))
		}
		wake.Sleep(o.peer.ctx, redialPause)
	}
}

// converse serves one connection.
func (o *outbound) converse(lastHeard *time.Time) error {
	config := o.mesh.config
	patience := min(silence, config.Timeout)
	ctx, hangUp := context.WithCancel(o.peer.ctx)
	defer hangUp()
	dialled, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", config.Addresses[o.node])
	if err != nil {
		return err
	}
	defer dialled.Close()
	context.AfterFunc(ctx, func() { _ = dialled.Close() })
	_ = dialled.SetReadDeadline(time.Now().Add(patience))
	conn, err := config.Key.Dialled(ctx, dialled)
	if err != nil {
		return err
	}
	received, err := config.introduce(conn, o.node, o.class)
	if err == nil {
		err = o.resume(conn, received)
	}
	if err != nil {
		return err
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		defer hangUp()
		for o.flush(conn) == nil && o.work.Wait(ctx, time.Hour) {
			continue
		}
	})
	defer writer.Wait()
	defer hangUp()
	for acks := make([]byte, 8); ; {
		*lastHeard = time.Now()
		_ = conn.SetReadDeadline(lastHeard.Add(patience))
		if _, err := io.ReadFull(conn, acks); err != nil {
			return err
		}
		if err := o.acknowledge(binary.LittleEndian.Uint64(acks)); err != nil {
			return err
		}
	}
}

// resume goes on after the frames that the peer has.
func (o *outbound) resume(conn net.Conn, received uint64) (err error) {
	var raw syscall.RawConn
	if plain, is := conn.(*net.TCPConn); is {
		raw, err = plain.SyscallConn()
	}
	if err := errors.Join(err, o.acknowledge(received)); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.conn, o.raw, o.written, o.offset = conn, raw, 0, 0
	return nil
}

func (o *outbound) flush(conn net.Conn) error {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	var buffers net.Buffers
	for _, f := range o.queue[o.written:] {
		buffers, o.offset = append(buffers, f.own[o.offset:], f.borrowed), 0
	}
	o.written = len(o.queue)
	o.mu.Unlock()
	if len(buffers) == 0 {
		return nil
	}
	return psk.WriteAll(conn, buffers)
}

func (o *outbound) acknowledge(received uint64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if received < o.acked || received-o.acked > uint64(len(o.queue)) {
		return fmt.Errorf("it acknowledges frame %d, after %d", received, o.acked)
	}
	count := int(received - o.acked)
	for _, f := range o.queue[:count] {
		if o.bytes -= len(f.own); f.acked != nil {
			close(f.acked)
		}
	}
	clear(o.queue[:count])
	o.queue, o.acked, o.written = o.queue[count:], received, max(o.written-count, 0)
	if o.room != nil && o.bytes < pushWindow {
		close(o.room)
		o.room = nil
	}
	return nil
}
