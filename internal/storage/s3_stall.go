package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// StallTimeout is how long a connection to S3 may make no progress. Tests shorten it before Open.
var StallTimeout = 15 * time.Second

var errStalled = errors.New("the connection made no progress")

// stallGuard fails a request once no byte of either body has moved for the limit.
type stallGuard struct {
	next  http.RoundTripper
	limit time.Duration
}

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.limit, func() { cancel(fmt.Errorf("%w for %v", errStalled, g.limit)) })
	watch := &stallWatch{ctx: ctx, cancel: cancel, timer: timer, limit: g.limit}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = sentBody{request.Body, watch}
	}
	answer, err := g.next.RoundTrip(request)
	if err != nil {
		defer watch.end()
		return nil, watch.explain(err)
	}
	timer.Reset(g.limit)
	answer.Body = receivedBody{answer.Body, watch}
	return answer, nil
}

type stallWatch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

func (w *stallWatch) end() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *stallWatch) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, errStalled) {
		return cause
	}
	return err
}

type sentBody struct {
	io.ReadCloser
	watch *stallWatch
}

// Read stops the clock, because slow content is not the connection's fault.
func (b sentBody) Read(p []byte) (int, error) {
	b.watch.timer.Stop()
	defer b.watch.timer.Reset(b.watch.limit)
	return b.ReadCloser.Read(p)
}

type receivedBody struct {
	body  io.ReadCloser
	watch *stallWatch
}

func (b receivedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == nil {
		b.watch.timer.Reset(b.watch.limit)
	} else if !errors.Is(err, io.EOF) {
		err = b.watch.explain(err)
	}
	return n, err
}

func (b receivedBody) Close() error {
	defer b.watch.end()
	return b.body.Close()
}
