// Package mesh connects the runners of one attempt over TCP.
//
// From each node to each other there are up to three one-way streams, dialled when
// first needed, so that no kind of traffic waits behind another: control, for small
// messages; bulk, which is sent only once its receiver has named a buffer for it; and
// calls, which pushes back. A stream keeps what it has sent until that is
// acknowledged, and so loses nothing when its connection is replaced.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/psk"
)

// Config describes one node's place in a mesh.
type Config struct {
	Self      int
	Addresses []string // of every node's listener, by number
	Listener  net.Listener
	Secret    []byte
	Key       *psk.Key // nil, unless the streams are encrypted
	Attempt   int
	// Timeout is how long a peer may be unreachable before it is lost.
	Timeout time.Duration
}

// Service says which handler a message is for.
type Service uint8

// The users of a mesh.
const (
	Collectives Service = iota
	Calls
	Shuffles
	Tensors
	Indexes
	services
)

// Handler is one service on one node.
type Handler interface {
	// Message is called in the order in which a peer sent. It owns the payload.
	Message(from int, payload []byte)
	// NodeLost is called once for a peer that will never be heard again.
	NodeLost(node int, cause error)
}

// ErrClosed is the cause of every peer's loss when this node's own end is closed.
var ErrClosed = errors.New("the attempt has ended")

// Mesh is one node's end of all its links. A node may also send to itself.
type Mesh struct {
	config   Config
	handlers [services]Handler
	peers    []*peer
	mail     mailbox
	ctx      context.Context
	close    context.CancelCauseFunc
	running  sync.WaitGroup
}

type peer struct {
	ctx     context.Context // ends when the peer is lost
	lose    context.CancelCauseFunc
	out     [classes]outbound
	in      [classes]inbound
	telling sync.Once
}

// New returns a mesh that is silent until Start.
func New(config Config) *Mesh {
	if config.Listener != nil {
		config.Listener = config.Key.Listener(config.Listener)
	}
	m := &Mesh{config: config, mail: newMailbox()}
	m.ctx, m.close = context.WithCancelCause(context.Background())
	for node := range config.Addresses {
		p := &peer{}
		p.ctx, p.lose = context.WithCancelCause(m.ctx)
		for c := range classes {
			p.out[c].init(m, p, node, c)
		}
		m.peers = append(m.peers, p)
	}
	return m
}

// Handle sets a service's handler, before Start.
func (m *Mesh) Handle(service Service, handler Handler) { m.handlers[service] = handler }

// Start begins to accept peers.
func (m *Mesh) Start() {
	if m.config.Listener != nil {
		m.running.Go(m.accept)
	}
}

// How long Close waits for messages to leave, which may take a new connection.
const lastWords = time.Second

// Close gives last messages a moment to leave, and ends all links. Nothing may be sent once it is called.
func (m *Mesh) Close() error {
	deadline := time.Now().Add(lastWords)
	for _, p := range m.peers {
		for (p.out[control].hasUnwritten() || p.out[calls].hasUnwritten()) && p.ctx.Err() == nil && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
	m.close(ErrClosed)
	var err error
	if m.config.Listener != nil {
		err = m.config.Listener.Close()
	}
	for _, p := range m.peers {
		for c := range classes {
			p.out[c].dial.Do(func() {}) // orders any start of a stream before the wait
		}
	}
	m.running.Wait()
	return err
}

func (m *Mesh) losePeer(node int, cause error) {
	p := m.peers[node]
	p.lose(cause)
	p.telling.Do(func() {
		for _, handler := range m.handlers {
			if handler != nil && m.ctx.Err() == nil {
				handler.NodeLost(node, cause)
			}
		}
	})
}

// LostError is what waiting for a lost peer ends with.
type LostError struct {
	Node  int
	Cause error
}

func (e *LostError) Error() string { return fmt.Sprintf("node %d is lost: %v", e.Node, e.Cause) }

func (m *Mesh) lostError(node int) error { return &LostError{node, context.Cause(m.peers[node].ctx)} }

// Notify sends a small message to a service, whose handler must not block. It never
// waits, so its callers bound how much they send.
func (m *Mesh) Notify(to int, service Service, payload []byte) {
	if to == m.config.Self {
		m.handlers[service].Message(to, payload)
		return
	}
	m.peers[to].out[control].enqueue(newFrame(header{kind: kindService, service: service}, payload))
}

// Push sends a message to a service whose handler may block. It waits while too much is on its way.
func (m *Mesh) Push(ctx context.Context, to int, service Service, payload []byte) error {
	if to == m.config.Self {
		m.handlers[service].Message(to, payload)
		return nil
	}
	out := &m.peers[to].out[calls]
	if err := out.awaitRoom(ctx); err != nil {
		return err
	}
	out.enqueue(newFrame(header{kind: kindService, service: service}, payload))
	return nil
}

// await returns a value from a channel, unless the wait is cancelled or the peer is lost first.
func await[T any](ctx context.Context, m *Mesh, node int, ready <-chan T) (value T, err error) {
	select {
	case value = <-ready:
		return value, nil
	default:
	}
	select {
	case value = <-ready:
		return value, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-m.peers[node].ctx.Done():
		err = m.lostError(node)
	}
	select {
	case value = <-ready: // it came at the same time
		return value, nil
	default:
		return value, err
	}
}
