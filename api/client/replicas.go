package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	dialTimeout                 = 5 * time.Second
	probeInterval, probeTimeout = 2 * time.Second, 5 * time.Second
	// A request that is over a limit is sent again after a second, this often.
	patientTries = 10
)

// doer sends each request to the replica that answered last.
type doer struct {
	http        *http.Client
	replicas    []string // with no trailing slash
	token       string
	fingerprint trust.Fingerprint
	turn        atomic.Int64
}

func (d *doer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+d.token)
	sent := false
	return withReplicas(d, request, func(replica string, address *url.URL) (_ *http.Response, err error) {
		ctx, end := context.WithCancelCause(request.Context())
		if len(d.replicas) > 1 {
			go d.watch(ctx, replica, end)
		}
		defer func() {
			if err != nil {
				end(nil)
			}
		}()
		try := request.Clone(ctx)
		try.URL, try.Host = address, ""
		if sent && request.GetBody != nil {
			if try.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		sent = true
		response, err := d.http.Do(try)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return nil, unanswered(address, failure.Err)
		}
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusBadRequest {
			return nil, problemIn(response, address.Host)
		}
		response.Body = endingBody{response.Body, end}
		return response, nil
	})
}

func (d *doer) moveOnFrom(replica string) {
	if turn := d.turn.Load(); d.replicas[turn] == replica {
		d.turn.CompareAndSwap(turn, (turn+1)%int64(len(d.replicas)))
	}
}

type endingBody struct {
	io.ReadCloser
	end context.CancelCauseFunc
}

func (b endingBody) Close() error {
	defer b.end(nil)
	return b.ReadCloser.Close()
}

// watch tells a slow answer from a replica that hangs, whose connections stay open.
func (d *doer) watch(ctx context.Context, replica string, giveUp context.CancelCauseFunc) {
	prober := *d.http
	prober.Timeout = probeTimeout
	for wake.Sleep(ctx, probeInterval) {
		if err := Discard(prober.Get(replica + "/healthz")); err != nil {
			d.moveOnFrom(replica)
			giveUp(errors.New("it has stopped answering"))
		}
	}
}

func unanswered(address *url.URL, cause error) error {
	if cause = trust.Explain(cause); errors.Is(cause, trust.ErrUntrusted) {
		return fmt.Errorf("%s: %w", address.Host, cause)
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, address.Host, cause)
}

// withReplicas tries each replica in turn, for as long as that cannot do anything twice.
func withReplicas[T any](d *doer, request *http.Request, try func(replica string, address *url.URL) (T, error)) (result T, err error) {
	path := strings.TrimPrefix(request.URL.String(), d.replicas[0])
	canResend := request.Body == nil || request.GetBody != nil
	for failures, pauses := 0, 0; ; {
		replica := d.replicas[d.turn.Load()]
		address, err := url.Parse(replica + path)
		if err != nil {
			return result, err
		}
		switch result, err = try(replica, address); {
		case !Temporary(err) || request.Context().Err() != nil:
			return result, err
		case StatusOf(err) == http.StatusTooManyRequests:
			if pauses++; !canResend || pauses > patientTries || !wake.Sleep(request.Context(), time.Second) {
				return result, err
			}
		default:
			d.moveOnFrom(replica)
			if failures++; !canResend || failures == len(d.replicas) || !isRepeatable(request, err) {
				return result, err
			}
		}
	}
}

func isRepeatable(request *http.Request, failure error) bool {
	network, _ := errors.AsType[*net.OpError](failure)
	neverSent := network != nil && network.Op == "dial"
	return neverSent || request.Method == http.MethodGet || request.Header.Get("Idempotency-Key") != ""
}
