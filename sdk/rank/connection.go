package rank

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// connection carries one request at a time.
type connection struct {
	socket     *net.UnixConn
	in         *bufio.Reader
	welcome    protocol.Welcome
	window     []byte
	descriptor int // that came with the latest result, or -1

	received, sent, control []byte // kept for their room
}

func dial(ctx context.Context, address, key string) (*connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err == nil {
		c := &connection{socket: socket.(*net.UnixConn), descriptor: -1, control: make([]byte, unix.CmsgSpace(4))}
		c.in = bufio.NewReaderSize(c, 16<<10)
		stop := context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })
		if err = c.greet(key); stop() && err == nil {
			return c, nil
		}
		c.close()
	}
	if ctx.Err() != nil {
		return nil, interruption(ctx, "this rank's runner")
	}
	if _, broken := errors.AsType[*net.OpError](err); broken {
		err = failuref(protocol.PeerLost, "this rank's runner cannot be reached: %v", err)
	}
	return nil, err
}

func (c *connection) greet(key string) error {
	if err := c.write(protocol.KindHello, toJSON(protocol.Hello{Version: protocol.Version, Key: key})); err != nil {
		return err
	}
	body, err := c.await(&request{})
	if err == nil {
		err = json.Unmarshal(body, &c.welcome)
	}
	if err == nil {
		c.window, err = c.mapReceived(c.welcome.WindowBytes)
	}
	return err
}

// close is for the goroutine that uses the window. Others may only close the socket.
func (c *connection) close() {
	_ = c.socket.Close()
	c.holdDescriptor(-1)
	if c.window != nil {
		_ = unix.Munmap(c.window) // it was mapped
	}
}

// Read keeps any descriptor that comes with the bytes.
func (c *connection) Read(p []byte) (int, error) {
	n, controlBytes, _, _, err := c.socket.ReadMsgUnix(p, c.control)
	if err != nil {
		return 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(c.control[:controlBytes]); len(messages) > 0 {
		descriptors, _ := unix.ParseUnixRights(&messages[0]) // mapReceived notices
		for _, descriptor := range descriptors {
			c.holdDescriptor(descriptor)
		}
	}
	return n, nil
}

func (c *connection) holdDescriptor(descriptor int) {
	if c.descriptor >= 0 {
		_ = unix.Close(c.descriptor)
	}
	c.descriptor = descriptor
}

// mapReceived maps the memory that came with the latest result.
func (c *connection) mapReceived(size int) ([]byte, error) {
	if c.descriptor < 0 {
		return nil, errors.New("shared memory could not be received; this process may have too many open files")
	}
	defer c.holdDescriptor(-1)
	memory, err := unix.Mmap(c.descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", size, err)
	}
	return memory, nil
}

func (c *connection) write(kind protocol.Kind, parts ...[]byte) error {
	c.sent = protocol.AppendFrame(c.sent[:0], kind, parts...)
	_, err := c.socket.Write(c.sent)
	return err
}

// read returns a body that is good until the next call.
func (c *connection) read() (kind protocol.Kind, body []byte, err error) {
	kind, c.received, err = protocol.ReadFrame(c.in, c.received)
	return kind, c.received, err
}

// await copies as the runner directs, until that gives a result or a *failure.
func (c *connection) await(r *request) ([]byte, error) {
	for {
		kind, body, err := c.read()
		switch {
		case err != nil:
			return nil, err
		case kind == protocol.KindResult:
			return body, nil
		case kind == protocol.KindFailure:
			return nil, parseFailure(body)
		}
		if err := c.obey(kind, body, r); err != nil {
			return nil, err
		}
	}
}

func (c *connection) obey(kind protocol.Kind, body []byte, r *request) error {
	order, err := protocol.ParseCopy(body)
	source, target := r.source, r.target
	if r.tape != nil {
		source, order.ArrayOffset = r.tape.find(order.ArrayOffset)
		target = source
	}
	fits := func(array []byte) bool {
		return order.ArrayOffset+order.Bytes <= uint64(len(array)) && order.WindowOffset+order.Bytes <= uint64(len(c.window))
	}
	switch {
	case err != nil:
		return err
	case kind == protocol.KindCopyIn && fits(source):
		copy(c.window[order.WindowOffset:], source[order.ArrayOffset:][:order.Bytes])
		return c.write(protocol.KindCopied)
	case kind == protocol.KindCopyOut && fits(target):
		copy(target[order.ArrayOffset:], c.window[order.WindowOffset:][:order.Bytes])
		return nil
	default:
		return fmt.Errorf("%w of kind %d", protocol.ErrMalformed, kind)
	}
}

func toJSON(request any) []byte {
	body, _ := json.Marshal(request) // plain data
	return body
}
