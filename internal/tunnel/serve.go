package tunnel

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"
)

// Serve answers the HTTP requests that come through a websocket, until it or ctx ends.
func Serve(ctx context.Context, conn *websocket.Conn, handler http.Handler) {
	near, far := net.Pipe()
	server := &http.Server{Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx }}
	_ = server.Serve(&lone{conn: near}) // returns at once, and leaves the connection being served
	Carry(ctx, conn, far)
}

// lone is a listener with one connection.
type lone struct {
	conn     net.Conn
	accepted sync.Once
}

func (l *lone) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.accepted.Do(func() { conn, err = l.conn, nil })
	return conn, err
}

func (l *lone) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *lone) Close() error   { return nil }
