package uplink

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/tunnel"
	"github.com/rankyard/rankyard/internal/wake"
)

const redialInterval = 20 * time.Millisecond

// Connect opens the agent's websocket, and first joins if need be. A node that
// was removed joins anew only when its agent is started with another token.
func (l *Link) Connect(ctx context.Context) (*websocket.Conn, error) {
	socket, err := l.connect(ctx)
	switch {
	case l.config.JoinToken == "":
	case statusOf(err) == http.StatusUnauthorized && l.joined:
		l.joined = false // the last agent died too soon, or the database has been restored
		socket, err = l.connect(ctx)
	case errors.Is(err, ErrRemoved) && !l.connected && l.hasNewToken():
		l.joined = false
		if err = l.renewCredential(); err == nil {
			socket, err = l.connect(ctx)
		}
	}
	if errors.Is(err, ErrRemoved) {
		return nil, fmt.Errorf("%w; to join again it needs a new join token, which this makes: rankyard nodes add", err)
	}
	// Later on, a wrong certificate may be a renewal that somebody will mend.
	if errors.Is(err, ErrRefused) || errors.Is(err, trust.ErrUntrusted) && !l.connected {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	l.connected = l.connected || err == nil
	return socket, err
}

func (l *Link) connect(ctx context.Context) (*websocket.Conn, error) {
	if !l.joined {
		if err := l.join(ctx); err != nil {
			return nil, err
		}
	}
	return l.dial(ctx, websocket.Dialer{}, l.Server(), "/agent/v1/connect")
}

func (l *Link) dial(ctx context.Context, dialer websocket.Dialer, server, path string) (*websocket.Conn, error) {
	dialer.HandshakeTimeout, dialer.TLSClientConfig = handshakeTimeout, l.config.Fingerprint.Client()
	socket, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(server, "http")+path, headerWith(l.secret()))
	if err != nil && response != nil {
		return nil, complaintIn(response)
	}
	return socket, trust.Explain(err)
}

// DialBack opens the websocket that one of the replicas is waiting for. The others
// answer that they do not know the ticket, so it dials until it finds that one, or ctx ends.
func (l *Link) DialBack(ctx context.Context, ticket string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{ReadBufferSize: tunnel.BufferBytes, WriteBufferSize: tunnel.BufferBytes}
	for tries, misses := 0, 0; ; tries++ {
		conn, err := l.dial(ctx, dialer, l.replica(tries), "/agent/v1/tunnels/"+url.PathEscape(ticket))
		if err == nil || errors.Is(err, ErrRefused) {
			return conn, err
		}
		if statusOf(err) == http.StatusNotFound {
			misses++
		}
		if wake.Sleep(ctx, redialInterval) {
			continue
		}
		if misses > 0 {
			return nil, fmt.Errorf("%d tries all led to other replicas; --server must list them all, or be a load balancer that does not tie a node to one", misses)
		}
		return nil, err
	}
}
