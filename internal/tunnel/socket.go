package tunnel

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// BufferBytes is the size of a websocket's buffers at which bulk data takes few system calls.
	BufferBytes = 128 << 10

	pingInterval    = 2 * time.Second
	patience        = 30 * time.Second
	maxMessageBytes = 4 << 20
)

// Socket is a websocket that tells a slow reader, whom it waits for without limit, from a dead one.
// For that both ends ping, and neither answers: an end that has stopped reading would not see the ping.
// One goroutine may receive while any number send.
type Socket struct {
	conn     *websocket.Conn
	open     context.Context
	close    context.CancelFunc
	received bytes.Buffer
	sending  sync.Mutex
}

// NewSocket takes over a websocket, and closes it when ctx ends.
func NewSocket(ctx context.Context, conn *websocket.Conn) *Socket {
	s := &Socket{conn: conn}
	s.open, s.close = context.WithCancel(ctx)
	context.AfterFunc(s.open, func() { _ = conn.Close() })
	conn.SetReadLimit(maxMessageBytes)
	heard := func(string) error { return s.extendPatience() }
	conn.SetPingHandler(heard)
	conn.SetPongHandler(heard)
	conn.SetCloseHandler(func(int, string) error { return nil })
	go s.ping()
	return s
}

func (s *Socket) extendPatience() error { return s.conn.SetReadDeadline(time.Now().Add(patience)) }

func (s *Socket) ping() {
	defer s.Close()
	for ticks := time.Tick(pingInterval); ; {
		select {
		case <-s.Closed():
			return
		case <-ticks:
		}
		if s.conn.WriteControl(websocket.PingMessage, nil, time.Time{}) != nil {
			return
		}
	}
}

// Receive waits for the next message, whose data is valid until the next call.
func (s *Socket) Receive() (kind int, data []byte, err error) {
	if err := s.extendPatience(); err != nil {
		return 0, nil, err
	}
	kind, message, err := s.conn.NextReader()
	if s.received.Reset(); err == nil {
		_, err = s.received.ReadFrom(message)
	}
	return kind, s.received.Bytes(), err
}

// Send writes one message.
func (s *Socket) Send(kind int, data []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.conn.WriteMessage(kind, data)
}

// Close ends the connection, and with it any call that is blocked. What is still on its way may be lost.
func (s *Socket) Close() { s.close() }

// Closed is closed by Close, and when a ping finds the connection broken.
func (s *Socket) Closed() <-chan struct{} { return s.open.Done() }
