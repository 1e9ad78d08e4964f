// Package hub is the server's end of the agents' websockets. It pushes each node's
// desired state and the questions for it, and stores what the node says. It remembers
// nothing: on any error it hangs up, and the agent starts over.
package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/version"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
)

// Hub serves the agents that are connected to this replica.
type Hub struct {
	store    *store.Store
	log      *slog.Logger
	logLines prometheus.Counter

	mu          sync.Mutex // guards connections
	connections map[string]*connection
}

// connection is one agent's websocket.
type connection struct {
	*wire.Conn[wire.FromAgent, wire.FromServer]
	id      string
	node    string
	changed wake.Signal               // the desired state may have
	heard   atomic.Bool               // since the last heartbeat
	pushed  atomic.Int64              // the revision that the agent has
	load    atomic.Pointer[node.Load] // until it is stored
}

// New returns a hub, which needs Run to be running.
func New(st *store.Store, metrics prometheus.Registerer, log *slog.Logger) *Hub {
	return &Hub{
		store: st, log: log, connections: map[string]*connection{},
		logLines: promauto.With(metrics).NewCounter(prometheus.CounterOpts{
			Name: "rankyard_log_lines_received_total", Help: "Lines of ranks' logs that agents sent to this replica.",
		}),
	}
}

// Run stores what all nodes say again and again, until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	var beside sync.WaitGroup
	beside.Go(func() { h.storeLoads(ctx) }) // so that it never delays a heartbeat
	h.storeHeartbeats(ctx)
	beside.Wait()
}

// storeHeartbeats records which nodes have been heard, in one statement for all.
func (h *Hub) storeHeartbeats(ctx context.Context) {
	for wake.Sleep(ctx, wire.PingInterval/2) {
		h.mu.Lock()
		heard := maps.Clone(h.connections)
		h.mu.Unlock()
		maps.DeleteFunc(heard, func(_ string, c *connection) bool { return !c.heard.Swap(false) })
		if len(heard) == 0 {
			continue
		}
		revisions, err := h.store.HeardFrom(ctx, slices.Collect(maps.Keys(heard)))
		if err != nil {
			continue // the worker reports that the database is away
		}
		for id, c := range heard {
			if revision, current := revisions[id]; !current {
				c.Close() // the node was given up, or has connected elsewhere
			} else if revision > c.pushed.Load() {
				c.changed.Raise() // covers a lost notice
			}
		}
	}
}

// Serve speaks with the agent that has a node's credential, until either side hangs up.
func (h *Hub) Serve(ctx context.Context, socket *websocket.Conn, node string) {
	c := &connection{id: rand.Text(), node: node}
	c.Conn = wire.NewConn[wire.FromAgent, wire.FromServer](socket, func() { c.heard.Store(true) })
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	if err := h.greet(ctx, c); err != nil {
		h.log.Warn("an agent could not connect", "from", socket.RemoteAddr(), "error", err)
		return
	}
	h.log.Info("node has connected", "node", c.node)
	err := h.converse(ctx, c)
	h.log.Info("node has disconnected", "node", c.node, "cause", err)
	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = h.store.DisconnectNode(farewell, c.node, c.id) // otherwise its silence will tell
}

func (h *Hub) greet(ctx context.Context, c *connection) error {
	message, err := c.Receive()
	if err != nil {
		return err
	}
	protocol, refusal := check(message.Hello, c.node)
	if refusal == nil {
		if err = h.store.ConnectNode(ctx, *message.Hello, c.id); err == nil {
			return c.Send(wire.FromServer{Welcome: &wire.Welcome{Protocol: protocol, Version: version.String()}})
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
		refusal = fmt.Errorf("another agent is connected as %s; give this one its own --name", c.node)
	}
	return errors.Join(refusal, c.Send(wire.FromServer{Refusal: refusal.Error()}))
}

func check(hello *wire.Hello, node string) (protocol int, err error) {
	switch {
	case hello == nil:
		return 0, errors.New("the first message must be a hello")
	case hello.Node != node:
		return 0, fmt.Errorf("the credential is %s's, and cannot speak for %q", node, hello.Node)
	default:
		return hello.Negotiate()
	}
}

func (h *Hub) converse(ctx context.Context, c *connection) error {
	var unsubscribe func()
	c.changed, unsubscribe = h.store.Subscribe(store.TopicNode(c.node))
	defer unsubscribe()
	h.mu.Lock()
	h.connections[c.id] = c
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.connections, c.id)
	}()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, c.Close)
	group.Go(func() error { return h.push(ctx, c) })
	group.Go(func() error { return h.ask(ctx, c) })
	reports, batches := make(chan *wire.Report, reportsWaiting), make(chan *wire.Logs)
	group.Go(func() error { return h.receive(ctx, c, reports, batches) })
	group.Go(func() error { return h.storeReports(ctx, c, reports) })
	group.Go(func() error { return h.storeLogs(ctx, c, batches) })
	return group.Wait()
}

func (h *Hub) push(ctx context.Context, c *connection) error {
	for {
		desired, err := h.store.Desired(ctx, c.node)
		if err == nil && desired.Revision > c.pushed.Load() {
			c.pushed.Store(desired.Revision)
			err = c.Send(wire.FromServer{Desired: &desired})
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.changed:
		}
	}
}

// ask needs no poll, since an asker repeats its notice until the question is taken.
func (h *Hub) ask(ctx context.Context, c *connection) error {
	asked, unsubscribe := h.store.Subscribe(store.TopicQuestions(c.id))
	defer unsubscribe()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-asked:
		}
		questions, err := h.store.TakeQuestions(ctx, c.id)
		for _, question := range questions {
			if err == nil {
				err = c.Send(wire.FromServer{Question: &question})
			}
		}
		if err != nil {
			return err
		}
	}
}

// receive hands reports and logs on, since they may wait for their turn and pings must not.
// It stops reading once a few of them are waiting, which bounds the memory that an agent can take.
func (h *Hub) receive(ctx context.Context, c *connection, reports chan<- *wire.Report, batches chan<- *wire.Logs) error {
	for {
		message, err := c.Receive()
		switch {
		case err != nil:
		case message.Facts != nil:
			err = h.store.SaveFacts(ctx, c.node, c.id, *message.Facts)
		case message.Load != nil:
			c.load.Store(message.Load)
		case message.Report != nil:
			err = handOn(ctx, reports, message.Report)
		case message.Answer != nil:
			err = h.store.SaveAnswer(ctx, c.id, *message.Answer)
		case message.Logs != nil:
			err = handOn(ctx, batches, message.Logs)
		}
		if err != nil {
			return err
		}
	}
}

func handOn[T any](ctx context.Context, to chan<- T, message T) error {
	select {
	case to <- message:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
