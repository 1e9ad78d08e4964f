//go:build linux

package dataplane

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/rpc"
	"github.com/rankyard/rankyard/agents/shuffle"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// connection is one socket of a rank's process. One goroutine reads it.
type connection struct {
	plane    *Plane
	socket   *net.UnixConn
	rank     int
	source   lingering
	window   *window
	endpoint *rpc.Endpoint                 // once it has to do with remote calls
	ctx      context.Context               // ends when the rank hangs up
	share    atomic.Pointer[shuffle.Share] // until the rank takes it
	requests sync.WaitGroup                // that run beside the reader

	writing  sync.Mutex // guards unsent, and keeps frames whole
	unsent   []byte
	lastSoon time.Time
}

func (p *Plane) serve(socket *net.UnixConn) {
	defer socket.Close()
	defer context.AfterFunc(p.ctx, func() {
		_ = socket.CloseRead()
		_ = socket.SetWriteDeadline(time.Now())
	})()
	c := &connection{plane: p, socket: socket, source: lingering{socket: socket}}
	in := bufio.NewReaderSize(&c.source, 16<<10)
	if err := c.greet(in); err != nil {
		c.answer(err)
		return
	}
	var hangUp context.CancelFunc
	c.ctx, hangUp = context.WithCancel(context.Background())
	if err := c.read(in); errors.Is(err, protocol.ErrMalformed) {
		c.answer(err)
	}
	hangUp()
	c.requests.Wait()
	c.share.Load().Close()
	if c.endpoint != nil {
		c.endpoint.Close()
	}
	c.window.memory.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, c)
}

func (c *connection) greet(in *bufio.Reader) error {
	p := c.plane
	_ = c.socket.SetReadDeadline(time.Now().Add(time.Minute))
	kind, body, err := protocol.ReadFrame(io.LimitReader(in, protocol.InlineBytes), nil)
	_ = c.socket.SetReadDeadline(time.Time{})
	var hello protocol.Hello
	if err != nil || kind != protocol.KindHello || json.Unmarshal(body, &hello) != nil {
		return errors.New("a connection must start with a hello")
	}
	if hello.Version != protocol.Version {
		return fmt.Errorf("the SDK speaks version %d of the protocol, and the runner %d", hello.Version, protocol.Version)
	}
	var known bool
	if c.rank, known = p.keys[hello.Key]; !known {
		return errors.New("this process is not one of the attempt's ranks")
	}
	memory, descriptor, err := allocate(windowBytes)
	if err != nil {
		return err
	}
	defer unix.Close(descriptor)
	p.mu.Lock()
	departed := p.departed[c.rank]
	if !departed {
		p.connections[c] = true
	}
	p.mu.Unlock()
	if departed {
		memory.release()
		return errors.New("the rank that this process descends from has ended")
	}
	c.window = &window{connection: c, memory: memory}
	welcome, _ := json.Marshal(p.welcome(c.rank)) // plain data
	c.answerWithDescriptor(welcome, descriptor)
	return nil
}

func (p *Plane) welcome(index int) protocol.Welcome {
	rank := p.config.Roster.Ranks[index]
	return protocol.Welcome{Index: index, Role: rank.Role, Rank: rank.Rank, Attempt: p.config.Attempt, Roles: p.roles, WindowBytes: windowBytes}
}

func (c *connection) read(in *bufio.Reader) error {
	var buffer []byte
	for {
		kind, body, err := protocol.ReadFrame(in, buffer)
		if err == nil {
			err = c.handle(kind, body)
		}
		if err != nil {
			return err
		}
		buffer = body
	}
}

// handle returns an error only for a frame after which the connection cannot go on.
// body is good until it returns.
func (c *connection) handle(kind protocol.Kind, body []byte) error {
	p := c.plane
	switch kind {
	case protocol.KindCollective:
		return parsed(protocol.ParseCollective, body, c.collective)
	case protocol.KindCopied:
		return c.window.copied()
	case protocol.KindFragment:
		f, err := protocol.ParseFragment(body)
		if err != nil {
			return err
		}
		r := &p.config.Roster
		c.source.expectsMore = f.Peer < len(r.Ranks) && r.Ranks[f.Peer].Node == r.Self // another node is too far for that
		if f.Purpose == protocol.Call {
			p.traffic.call.countFragment(f)
		}
		return c.calls().Send(p.ctx, f)
	case protocol.KindVote:
		return parsed(protocol.ParseVote, body, c.vote)
	case protocol.KindMetrics:
		return parsed(protocol.ParseMetrics, body, c.metrics)
	case protocol.KindOpenGroup:
		return parsed(fromJSON[protocol.OpenGroup], body, c.openGroup)
	case protocol.KindAllocate:
		return parsed(protocol.ParseWord, body, c.allocate)
	case protocol.KindFree:
		return parsed(protocol.ParseWord, body, func(id uint64) { p.regions.free(c.rank, id) })
	case protocol.KindCheckpoint:
		return parsed(fromJSON[protocol.CheckpointRequest], body, c.checkpoint)
	case protocol.KindShuffle:
		return parsed(fromJSON[protocol.ShuffleRequest], body, c.shuffle)
	case protocol.KindTensor:
		return parsed(fromJSON[protocol.TensorRequest], body, c.tensor)
	case protocol.KindRows:
		return parsed(protocol.ParseRows, body, c.rows)
	case protocol.KindIndex:
		return parsed(fromJSON[protocol.IndexRequest], body, c.index)
	case protocol.KindPoll:
		return parsed(protocol.ParsePoll, body, c.poll)
	case protocol.KindJoin:
		return parsed(fromJSON[protocol.Join], body, c.join)
	case protocol.KindLeave:
		return parsed(protocol.ParseWord, body, func(bits uint64) {
			endpoint := c.calls()
			c.requests.Go(func() { c.answer(endpoint.Leave(c.ctx, protocol.Duration(math.Float64frombits(bits)))) })
		})
	default:
		return fmt.Errorf("%w of kind %d", protocol.ErrMalformed, kind)
	}
}

func parsed[T any](parse func([]byte) (T, error), body []byte, use func(T)) error {
	request, err := parse(body)
	if err == nil {
		use(request)
	}
	return err
}

func fromJSON[T any](body []byte) (request T, err error) {
	if err = json.Unmarshal(body, &request); err != nil {
		err = fmt.Errorf("%w: %w", protocol.ErrMalformed, err)
	}
	return request, err
}

func (c *connection) metrics(logged protocol.Metrics) {
	config := &c.plane.config
	config.Metrics(config.Roster.Ranks[c.rank], logged)
	if config.Progress != nil {
		config.Progress.Step(c.rank, logged.Step)
	}
}

func (c *connection) openGroup(request protocol.OpenGroup) {
	group, err := c.plane.engine.Open(request.Name, request.Members)
	if err != nil {
		c.answer(err)
		return
	}
	c.answer(nil, protocol.AppendWords(nil, group.ID()))
}

func (c *connection) calls() *rpc.Endpoint {
	if c.endpoint == nil {
		c.endpoint = c.plane.router.Attach(c.rank, func(f protocol.Fragment) {
			if f.Purpose == protocol.Reply {
				c.plane.traffic.call.countFragment(f)
			}
			data := f.Data
			f.Data = nil
			c.writeSoon(protocol.KindFragment, f.Append(make([]byte, 0, 48)), data)
		})
	}
	return c.endpoint
}

func (c *connection) join(request protocol.Join) {
	endpoint := c.calls()
	c.requests.Go(func() {
		workers, err := endpoint.Join(c.ctx, request)
		listed, _ := json.Marshal(workers) // plain data
		c.answer(err, listed)
	})
}

// write leaves it to the reader to notice that the rank has hung up.
func (c *connection) write(kind protocol.Kind, parts ...[]byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.unsent = protocol.AppendFrame(c.unsent, kind, parts...)
	c.flush()
}

// Frames that follow each other more closely than any round trip are a burst.
const burstGap = 15 * time.Microsecond

// writeSoon lets a burst of frames gather, since a write costs more than a small call.
func (c *connection) writeSoon(kind protocol.Kind, parts ...[]byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	first, now := len(c.unsent) == 0, time.Now()
	inBurst := now.Sub(c.lastSoon) < burstGap
	c.lastSoon = now
	if c.unsent = protocol.AppendFrame(c.unsent, kind, parts...); !inBurst || len(c.unsent) > protocol.InlineBytes {
		c.flush()
	} else if first {
		go func() {
			c.writing.Lock()
			defer c.writing.Unlock()
			c.flush()
		}()
	}
}

func (c *connection) flush() {
	if len(c.unsent) > 0 {
		_, _ = c.socket.Write(c.unsent)
		c.unsent = c.unsent[:0]
	}
}

// answer ends a request.
func (c *connection) answer(err error, result ...[]byte) {
	if err == nil {
		c.write(protocol.KindResult, result...)
		return
	}
	cause := protocol.Invalid
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		cause = known.Cause
	}
	message := err.Error()
	c.write(protocol.KindFailure, []byte{byte(cause)}, []byte(message[:min(len(message), 8<<10)]))
}

func (c *connection) answerJSON(result any, err error) {
	encoded, encodingErr := json.Marshal(result)
	c.answer(errors.Join(err, encodingErr), encoded)
}

func (c *connection) answerWithDescriptor(result []byte, descriptor int) {
	c.writing.Lock()
	defer c.writing.Unlock()
	frame := protocol.AppendFrame(nil, protocol.KindResult, result)
	if n, _, err := c.socket.WriteMsgUnix(frame, unix.UnixRights(descriptor), nil); err == nil && n < len(frame) {
		_, _ = c.socket.Write(frame[n:])
	}
}
