package rank

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// channel is the connection on which a worker makes calls and serves them. One goroutine
// reads, and never runs a handler or sends, so that the runner is never kept waiting.
type channel struct {
	session    *Session
	connection *connection
	name       string
	ctx        context.Context // ends with the reader; its cause says why
	answers    chan answer     // to a join or a leave
	leaving    atomic.Bool
	count      atomic.Uint64
	waiting    sync.Map   // of chan protocol.Fragment, by call
	sending    sync.Mutex // keeps frames whole

	joined  chan struct{} // closed when the rest is set
	workers []protocol.Worker
	indexes map[string]int
}

type answer struct {
	result []byte
	err    error
}

// messageID tells apart the messages whose fragments are mingled.
type messageID struct {
	call         bool
	peer         int
	endpoint, id uint64
}

func newChannel(s *Session, c *connection, name string) *channel {
	ctx, end := context.WithCancelCause(context.Background())
	ch := &channel{
		session: s, connection: c, name: name, ctx: ctx,
		answers: make(chan answer, 1), joined: make(chan struct{}), indexes: map[string]int{},
	}
	go func() {
		err := s.pool.explain(ch.read())
		if s.pool.discard(c); ch.leaving.Load() {
			err = failuref(protocol.PeerLost, "%s has shut down", name)
		}
		end(err)
	}()
	return ch
}

func (ch *channel) close() {
	_ = ch.connection.socket.Close()
	<-ch.ctx.Done()
}

// request waits for a join or a leave, whose time-out the runner enforces.
func (ch *channel) request(ctx context.Context, kind protocol.Kind, body []byte) ([]byte, error) {
	go ch.write(kind, body) // it may have to wait behind a call
	var overdue <-chan time.Time
	for ended := ctx.Done(); ; {
		select {
		case a := <-ch.answers:
			return a.result, a.err
		case <-ch.ctx.Done():
			return nil, context.Cause(ch.ctx)
		case <-ended:
			ended, overdue = nil, time.After(patience(ctx))
		case <-overdue:
			return nil, interruption(ctx, "the other workers")
		}
	}
}

// call takes over the message, and returns the reply whole.
func (ch *channel) call(ctx context.Context, peer int, message []byte, awaited string) (protocol.Fragment, error) {
	if ctx.Err() != nil {
		return protocol.Fragment{}, interruption(ctx, awaited)
	}
	id, replies := ch.count.Add(1), make(chan protocol.Fragment, 1)
	ch.waiting.Store(id, replies)
	defer ch.waiting.Delete(id)
	// Sent whole even if the caller leaves: half a call would never end, and nor would Shutdown.
	go ch.send(protocol.Fragment{Purpose: protocol.Call, Peer: peer, ID: id, Data: message})
	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		return protocol.Fragment{}, interruption(ctx, awaited)
	case <-ch.ctx.Done():
		if len(replies) > 0 {
			return <-replies, nil
		}
		return protocol.Fragment{}, context.Cause(ch.ctx)
	}
}

// send cuts a message into fragments, between which small calls can pass a large one.
func (ch *channel) send(message protocol.Fragment) {
	head := message
	head.Total, head.Offset, head.Data = uint64(len(message.Data)), 0, nil
	for piece := range slices.Chunk(message.Data, protocol.FragmentBytes) {
		ch.write(protocol.KindFragment, head.Append(nil), piece)
		head.Offset += uint64(len(piece))
	}
}

func (ch *channel) write(kind protocol.Kind, parts ...[]byte) {
	ch.sending.Lock()
	defer ch.sending.Unlock()
	if ch.connection.write(kind, parts...) != nil {
		_ = ch.connection.socket.Close() // so that the reader tells everyone
	}
}

func (ch *channel) read() error {
	unfinished := map[messageID][]byte{}
	for {
		kind, body, err := ch.connection.read()
		switch {
		case err != nil:
			return err
		case kind == protocol.KindFragment:
			f, err := protocol.ParseFragment(body)
			if err != nil {
				return err
			}
			ch.take(f, unfinished)
		case len(ch.answers) > 0:
			return protocol.ErrMalformed
		case kind == protocol.KindResult:
			ch.answers <- answer{result: bytes.Clone(body)}
		default:
			ch.answers <- answer{err: parseFailure(body)}
		}
	}
}

func (ch *channel) take(f protocol.Fragment, unfinished map[messageID][]byte) {
	id := messageID{f.Purpose == protocol.Call, f.Peer, f.Endpoint, f.ID}
	if f.Offset == 0 { // word of a loss thus replaces half a reply
		unfinished[id] = make([]byte, 0, f.Total)
	}
	message, begun := unfinished[id]
	if !begun {
		return
	}
	if message = append(message, f.Data...); !f.Last() {
		unfinished[id] = message
		return
	}
	delete(unfinished, id)
	if f.Data = message; id.call {
		go ch.serve(f)
	} else if replies, waiting := ch.waiting.LoadAndDelete(f.ID); waiting {
		replies.(chan protocol.Fragment) <- f
	}
}
