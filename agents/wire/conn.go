package wire

import (
	"bytes"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/gorilla/websocket"
)

const (
	// PingInterval is how often an agent shows that it is there.
	PingInterval = time.Second
	// A connection that is silent, or accepts nothing, for this long is given up: soon enough
	// for the agents of a replica whose machine has vanished to be on another within 10 s.
	patience        = 7 * time.Second
	maxMessageBytes = 32 << 20
)

// Messages are read by the second version of Go's JSON package, which takes a third of
// the time. These options make it accept all that the first version writes.
var decoding = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Conn is one end of an agent's websocket. One goroutine may receive while any
// number send.
type Conn[In, Out any] struct {
	socket  *websocket.Conn
	heard   func()
	sending sync.Mutex
}

// NewConn takes over a websocket. heard, which may be nil, is called on the
// receiving goroutine at every sign of life.
func NewConn[In, Out any](socket *websocket.Conn, heard func()) *Conn[In, Out] {
	c := &Conn[In, Out]{socket: socket, heard: heard}
	socket.SetReadLimit(maxMessageBytes)
	pong := socket.PingHandler()
	socket.SetPingHandler(func(data string) error {
		c.hear()
		return pong(data)
	})
	socket.SetPongHandler(func(string) error {
		c.hear()
		return nil
	})
	return c
}

func (c *Conn[In, Out]) hear() {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience)) // fails only when the read will too
	if c.heard != nil {
		c.heard()
	}
}

// Receive waits for the next message.
func (c *Conn[In, Out]) Receive() (message In, err error) {
	if err = c.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return message, err
	}
	_, content, err := c.socket.NextReader()
	if err != nil {
		return message, err
	}
	// Decoding as it arrives would copy a large value anew for each of its frames.
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err = buffer.ReadFrom(content); err != nil {
		return message, err
	}
	if err = json.Unmarshal(buffer.Bytes(), &message, decoding); err == nil {
		c.hear()
	}
	return message, err
}

// Send writes one message.
func (c *Conn[In, Out]) Send(message Out) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := c.socket.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	return c.socket.WriteJSON(message)
}

// Ping asks the other end for a sign of life, and is one.
func (c *Conn[In, Out]) Ping() error {
	return c.socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience))
}

// Close ends the connection, and with it any call that is blocked.
func (c *Conn[In, Out]) Close() { _ = c.socket.Close() }
