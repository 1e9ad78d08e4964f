package rank

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// A message's first byte, as in the Python SDK's _pickling.py. Those below are its pickles.
const (
	namedCall  = 2 // the name's length in 16 bits, the name, the request
	bytesReply = 3
	textError  = 4
)

// Handler serves a call, on a goroutine of its own, and may make calls itself.
// Its context ends when this rank stops being a worker.
type Handler func(ctx context.Context, request []byte) ([]byte, error)

// Handle registers the handler for a name, in place of any earlier one.
func (s *Session) Handle(name string, handler Handler) { s.handlers.Store(name, handler) }

// Call has a worker run its handler of a name, at most once. If that fails or panics,
// the error is a *RemoteError. A call that times out or is cancelled may still run.
func (s *Session) Call(ctx context.Context, worker, handler string, request []byte) ([]byte, error) {
	ch, err := s.joinedChannel()
	if err != nil {
		return nil, err
	}
	index, err := ch.indexOf(worker)
	if err != nil {
		return nil, err
	}
	if len(handler) > math.MaxUint16 {
		return nil, fmt.Errorf("a handler's name has at most %d bytes, not %d", math.MaxUint16, len(handler))
	}
	if _, set := ctx.Deadline(); !set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	head := append(binary.LittleEndian.AppendUint16([]byte{namedCall}, uint16(len(handler))), handler...)
	reply, err := ch.call(ctx, index, slices.Concat(head, request), fmt.Sprintf("%s to answer the call to %q", worker, handler))
	switch {
	case err != nil:
		return nil, err
	case reply.Purpose == protocol.Lost:
		return nil, failuref(protocol.PeerLost, "%s: %s", worker, reply.Data)
	case len(reply.Data) > 0 && reply.Data[0] == bytesReply:
		return reply.Data[1:], nil
	case len(reply.Data) > 0 && reply.Data[0] == textError:
		return nil, &RemoteError{worker, string(reply.Data[1:])}
	default:
		return nil, &RemoteError{worker, worker + " answered with a pickle, which only Python can load"}
	}
}

func (ch *channel) serve(call protocol.Fragment) {
	select {
	case <-ch.joined: // a call can arrive before this worker knows the others
	case <-ch.ctx.Done():
		return
	}
	// Deferred, so that the caller hears even of runtime.Goexit.
	reply := errorReply("a handler on %s ended without returning", ch.name)
	defer func() {
		call.Purpose, call.Data = protocol.Reply, reply
		ch.send(call)
	}()
	reply = ch.perform(call.Data)
}

func (ch *channel) perform(message []byte) (reply []byte) {
	name, request, named := parseNamedCall(message)
	if !named {
		return errorReply("%s runs Go, and cannot run a Python function; call one of its handlers by name, with bytes", ch.name)
	}
	handler, registered := ch.session.handlers.Load(name)
	if !registered {
		return errorReply("%s has no handler named %q", ch.name, name)
	}
	defer func() {
		if value := recover(); value != nil {
			reply = errorReply("the handler %q on %s panicked: %v\n\n%s", name, ch.name, value, debug.Stack())
		}
	}()
	result, err := handler.(Handler)(ch.ctx, request)
	if err != nil {
		return errorReply("the handler %q on %s failed: %v", name, ch.name, err)
	}
	return append([]byte{bytesReply}, result...)
}

func parseNamedCall(message []byte) (name string, request []byte, ok bool) {
	if len(message) < 3 || message[0] != namedCall {
		return "", nil, false
	}
	length, rest := int(binary.LittleEndian.Uint16(message[1:])), message[3:]
	if length > len(rest) {
		return "", nil, false
	}
	return string(rest[:length]), rest[length:], true
}

func errorReply(format string, args ...any) []byte {
	return fmt.Appendf([]byte{textError}, format, args...)
}
