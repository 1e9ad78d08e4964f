package collective

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job is engines with real meshes, and one group. Its methods take ranks in that group.
type job struct {
	t       require.TestingT
	engines []*Engine
	nodeOf  []int
	members []int
}

func newJob(t require.TestingT, nodeOf, members []int) *job {
	j := &job{t: t, nodeOf: nodeOf, members: members}
	var r roster.Roster
	var listeners []net.Listener
	var addresses []string
	for rank, node := range nodeOf {
		r.Ranks = append(r.Ranks, roster.Rank{Role: "train", Rank: rank, Node: node})
		for len(r.Nodes) <= node {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			listeners, addresses = append(listeners, listener), append(addresses, listener.Addr().String())
			r.Nodes = append(r.Nodes, roster.Node{Name: fmt.Sprint("box", len(r.Nodes))})
		}
	}
	for r.Self = range r.Nodes {
		m := mesh.New(mesh.Config{Self: r.Self, Addresses: addresses, Listener: listeners[r.Self], Secret: []byte("secret"), Timeout: testkit.Patience})
		j.engines = append(j.engines, New(r, m))
		m.Start()
	}
	return j
}

func upTo(count int) (numbers []int) {
	for number := range count {
		numbers = append(numbers, number)
	}
	return numbers
}

// world is a job whose group has all ranks, on the given nodes.
func world(t *testing.T, nodeOf ...int) *job {
	j := newJob(t, nodeOf, upTo(len(nodeOf)))
	t.Cleanup(j.close)
	return j
}

// onLayouts runs a test with three ranks on one node, on two and on three.
func onLayouts(t *testing.T, test func(*testing.T, *job)) {
	for _, nodeOf := range [][]int{{0, 0, 0}, {0, 1, 1}, {0, 1, 2}} {
		t.Run(fmt.Sprint(nodeOf), func(t *testing.T) { test(t, world(t, nodeOf...)) })
	}
}

func (j *job) close() {
	var closing sync.WaitGroup
	for _, e := range j.engines {
		closing.Go(func() { e.Close(); _ = e.mesh.Close() })
	}
	closing.Wait()
}

func (j *job) engine(rank int) *Engine { return j.engines[j.nodeOf[j.members[rank]]] }

func (j *job) start(ctx context.Context, rank int, call *Call) <-chan error {
	group, err := j.engine(rank).Open("test", j.members)
	require.NoError(j.t, err)
	if call.Group, call.Caller = group, j.members[rank]; call.Timeout == 0 {
		call.Timeout = testkit.Patience
	}
	done, finish := make(chan error, 1), j.engine(rank).Begin(ctx, call)
	go func() { _, err := finish(); done <- err }()
	return done
}

func (j *job) run(rank int, call *Call) error { return <-j.start(context.Background(), rank, call) }

func (j *job) all(callOf func(rank int) *Call) (errs []error) {
	var pending []<-chan error
	for rank := range j.members {
		pending = append(pending, j.start(context.Background(), rank, callOf(rank)))
	}
	for _, done := range pending {
		errs = append(errs, <-done)
	}
	return errs
}

func (j *job) allSucceed(callOf func(rank int) *Call) {
	require.Equal(j.t, make([]error, len(j.members)), j.all(callOf))
}

func (j *job) requireInStep() {
	for _, size := range []int{1, large} {
		j.allSucceed(func(int) *Call { return plain(protocol.AllReduce, 0, make(Bytes, size)) })
	}
}

func (e *Engine) holds(condition func() bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return condition()
}

func (j *job) awaitIdle(t *testing.T) {
	for _, e := range j.engines {
		testkit.Await(t, "the engine to hold nothing", func() bool {
			return e.holds(func() bool {
				p := e.pairs
				count := len(p.parties) + len(p.offers) + len(p.receivers) + len(p.eager) + len(p.eagerOwed)
				for _, l := range e.ledgers {
					count += len(l.operations)
				}
				return count == 0
			})
		})
	}
}

// requireNoMail wants the job closed.
func (j *job) requireNoMail() {
	for _, e := range j.engines {
		mail := reflect.ValueOf(e.mesh).Elem().FieldByName("mail")
		require.Zero(j.t, mail.FieldByName("slots").Len()+mail.FieldByName("landings").Len())
	}
}

const large = protocol.InlineBytes + 8

// plain is a call on bytes that has only one array.
func plain(operation protocol.Operation, peer int, data Buffer) *Call {
	return &Call{Signature: Signature{Operation: operation, Peer: peer, Type: "uint8", ItemBytes: 1, Bytes: data.Len()}, In: data, Out: data}
}

func barrier(int) *Call { return plain(protocol.Barrier, 0, Bytes{}) }

func requireFailure(t *testing.T, err error, cause protocol.Cause, text string) {
	t.Helper()
	var failure *protocol.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, cause, failure.Cause, failure.Message)
	require.Contains(t, failure.Message, text)
}

// window copies through one slot per lane, and copies out as late as a rank may.
type window struct {
	Bytes
	mu      sync.Mutex
	slots   [Lanes][]byte
	pending []Span
}

func (w *window) drain() {
	for _, s := range w.pending {
		copy(w.Bytes[s.Offset:][:s.Bytes], w.slots[s.Lane])
	}
	w.pending = nil
}

func (w *window) Stage(_ context.Context, s Span) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drain(); s.Bytes > MaxSegment {
		return nil, fmt.Errorf("a span of %d bytes", s.Bytes)
	}
	if len(w.slots[s.Lane]) < s.Bytes {
		w.slots[s.Lane] = make([]byte, s.Bytes)
	}
	return w.slots[s.Lane][:s.Bytes], nil
}

func (w *window) Load(ctx context.Context, s Span) ([]byte, error) {
	view, err := w.Stage(ctx, s)
	copy(view, w.Bytes[s.Offset:])
	return view, err
}

func (w *window) Commit(s Span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, s)
}

func content(b Buffer) []byte {
	if w, ok := b.(*window); ok {
		w.drain()
		return w.Bytes
	}
	return b.(Bytes)
}

// held is a Buffer that makes the engine wait for its last byte, until open is closed.
type held struct {
	Bytes
	reached, open chan struct{}
}

func hold(size int) held { return held{make(Bytes, size), make(chan struct{}), make(chan struct{})} }

func (h held) Load(ctx context.Context, s Span) ([]byte, error) {
	if s.Offset+s.Bytes == h.Len() {
		close(h.reached)
		select {
		case <-h.open:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return h.Bytes.Load(ctx, s)
}

func (h held) Stage(ctx context.Context, s Span) ([]byte, error) { return h.Load(ctx, s) }
