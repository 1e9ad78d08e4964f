package psk

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

// crypto/tls would make a system call for each record of 16 KiB, so records are gathered.
const gatheredBytes = 256 << 10

var batches = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, gatheredBytes) }}

// conn is an encrypted connection.
type conn struct {
	*tls.Conn
	socket  *socket
	writing sync.Mutex
}

func newConn(plain net.Conn, end func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *conn {
	s := &socket{Conn: plain}
	return &conn{Conn: end(s, config), socket: s}
}

// Close says no goodbye, which could block. All that is sent here has a length, so a cut shows.
func (c *conn) Close() error { return c.socket.Close() }

func (c *conn) Write(p []byte) (int, error) {
	if err := WriteAll(c, net.Buffers{p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteAll writes the buffers in few system calls, whether or not the connection is encrypted.
func WriteAll(to net.Conn, buffers net.Buffers) error {
	c, encrypted := to.(*conn)
	if !encrypted {
		_, err := buffers.WriteTo(to)
		return err
	}
	if err := c.Handshake(); err != nil { // whose messages must not wait
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.socket.gather()
	_, err := buffers.WriteTo(c.Conn)
	if flushErr := c.socket.flush(); flushErr != nil {
		_ = c.Close() // records are missing, which TLS does not know
		return flushErr
	}
	return err
}

// socket is what lies under TLS.
type socket struct {
	net.Conn

	mu    sync.Mutex // guards batch: reading may write an alert at any time
	batch *bufio.Writer
}

func (s *socket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = batches.Get().(*bufio.Writer)
	s.batch.Reset(s.Conn)
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batch != nil {
		return s.batch.Write(p)
	}
	return s.Conn.Write(p)
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.batch.Flush()
	s.batch.Reset(nil)
	batches.Put(s.batch)
	s.batch = nil
	return err
}
