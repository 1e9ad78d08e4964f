package rank

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// What errors can be matched against, with errors.Is. Their own text names the ranks concerned.
var (
	// ErrTimeout means that someone did not arrive in time. It comes with context.DeadlineExceeded.
	ErrTimeout = errors.New("timed out")
	// ErrMismatch means that ranks disagree about a call.
	ErrMismatch = errors.New("the ranks disagree")
	// ErrPeerLost means that a rank that the call needs is gone, or this rank's runner is.
	ErrPeerLost = errors.New("a peer is lost")
	// ErrCorrupt means that a checkpoint is damaged, and that no whole one can stand in for it.
	ErrCorrupt = errors.New("the checkpoint is damaged")
	// ErrStop means that the step is saved, and that the job is to stop. The rank should exit with 0.
	ErrStop = errors.New("the job has saved in order to stop")
	// ErrClosed means that the session has been closed.
	ErrClosed = errors.New("the session is closed")
)

// RemoteError is a worker's answer to a call that it could not serve: its handler
// failed or panicked, or does not exist.
type RemoteError struct{ Worker, Message string }

func (e *RemoteError) Error() string { return e.Message }

type failure struct {
	cause   protocol.Cause
	message string
}

func failuref(cause protocol.Cause, format string, args ...any) error {
	return &failure{cause, fmt.Sprintf(format, args...)}
}

func parseFailure(body []byte) error {
	if len(body) == 0 {
		return protocol.ErrMalformed
	}
	return &failure{protocol.Cause(body[0]), string(body[1:])}
}

func (f *failure) Error() string { return f.message }

func (f *failure) Unwrap() []error {
	switch f.cause {
	case protocol.Timeout:
		return []error{ErrTimeout, context.DeadlineExceeded}
	case protocol.Mismatch:
		return []error{ErrMismatch}
	case protocol.PeerLost:
		return []error{ErrPeerLost}
	case protocol.Corrupt:
		return []error{ErrCorrupt}
	default:
		return nil
	}
}

// interruption words the end of a context.
func interruption(ctx context.Context, awaited string) error {
	if expired(ctx) {
		return failuref(protocol.Timeout, "timed out waiting for %s", awaited)
	}
	return fmt.Errorf("waiting for %s: %w", awaited, ctx.Err())
}
