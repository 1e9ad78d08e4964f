// Package torchstore hosts the key-value store through which PyTorch's ranks meet,
// speaking the protocol of torch.distributed.TCPStore.
package torchstore

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

// Config says whom a store serves.
type Config struct {
	// Admit stands in for the credential that the protocol lacks.
	Admit func(netip.Addr) bool
	// Puzzled is called, on any goroutine, when an admitted client is not understood.
	Puzzled func(error)
}

// Server is one store.
type Server struct {
	config   Config
	listener net.Listener
	table    *table
	running  sync.WaitGroup

	mu      sync.Mutex // guards clients, which is nil once closed
	clients map[net.Conn]bool
}

// Serve takes over a TCP listener.
func Serve(listener net.Listener, config Config) *Server {
	s := &Server{config: config, listener: listener, table: newTable(), clients: map[net.Conn]bool{}}
	s.running.Go(s.accept)
	return s
}

// Close drops all clients and forgets all keys.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	for conn := range s.clients {
		_ = conn.Close()
	}
	s.clients = nil
	s.mu.Unlock()
	s.running.Wait()
	return err
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors; the client waits in the backlog
		case !s.config.Admit(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")) || !s.track(conn):
			_ = conn.Close()
		default:
			s.running.Go(func() { s.serve(conn) })
		}
	}
}

func (s *Server) track(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients != nil {
		s.clients[conn] = true
	}
	return s.clients != nil
}

func (s *Server) serve(conn net.Conn) {
	if err := serveClient(conn, s.table); errors.Is(err, errNotUnderstood) {
		s.config.Puzzled(err)
	}
	_ = conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, conn)
}
