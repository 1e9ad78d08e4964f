package peer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/agents/psk"
)

// Client returns a client for servers behind a Guard. A request may take any time, but fails with
// ErrUnreachable once its peer has been silent for patience. If a kept-alive connection breaks
// before the answer, a request whose body can be replayed is sent again, so it may arrive twice.
// The key is that of the servers' listeners, or nil. URLs begin with http either way.
func Client(secret []byte, key *psk.Key, patience time.Duration) *http.Client {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		plain, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		conn, err := key.Dialled(ctx, plain)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w for %v", errSilent, patience)
		}
		return conn, err
	}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &transport{
			secret:   slices.Clone(secret),
			patience: patience,
			kept: &http.Transport{
				DialContext: dial, DisableCompression: true,
				MaxIdleConnsPerHost: 32, IdleConnTimeout: 90 * time.Second,
			},
			fresh:   &http.Transport{DialContext: dial, DisableCompression: true, DisableKeepAlives: true},
			probers: map[string]*prober{},
		},
	}
}

type transport struct {
	secret   []byte
	patience time.Duration
	kept     *http.Transport
	fresh    *http.Transport // for retries and probes, which must not draw a stale connection

	mu      sync.Mutex // guards probers, their calls, and each call's ended
	probers map[string]*prober
}

// CloseIdleConnections is what http.Client's method of that name calls.
func (t *transport) CloseIdleConnections() { t.kept.CloseIdleConnections() }

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(original *http.Request) (*http.Response, error) {
	var reused atomic.Bool
	ctx, cancel := context.WithCancelCause(original.Context())
	request := original.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) },
	}))
	expected := t.sign(request)
	c := &call{transport: t, request: request, caller: original.Context(), cancel: cancel}
	hasBody := request.Body != nil && request.Body != http.NoBody
	replayable := !hasBody || request.GetBody != nil
	if !replayable { // the others are memory as a rule, which net/http sends in fewer packets if it can tell
		request.Body = requestBody{request.Body, c}
	}
	c.timer = time.AfterFunc(t.interval(), func() { t.watch(c) })

	answer, err := t.kept.RoundTrip(request)
	if err != nil && reused.Load() && replayable && ctx.Err() == nil {
		answer, err = t.resend(ctx, request, hasBody)
	}
	if err == nil {
		err = verify(answer, expected)
	}
	if err != nil {
		defer c.end()
		return nil, c.explain(err)
	}
	c.heard.Store(true)
	if answer.Body == http.NoBody {
		c.end()
	} else {
		answer.Body = answerBody{answer.Body, c}
	}
	return answer, nil
}

func (t *transport) resend(ctx context.Context, request *http.Request, hasBody bool) (_ *http.Response, err error) {
	request = request.WithContext(ctx)
	if hasBody {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.fresh.RoundTrip(request)
}

// sign returns the signature that the answer must have.
func (t *transport) sign(request *http.Request) string {
	nonce := rand.Text()
	signature := signRequest(t.secret, request.Method, request.URL.RequestURI(), nonce, request.Header.Get(probeHeader))
	request.Header.Set(versionHeader, version)
	request.Header.Set(nonceHeader, nonce)
	request.Header.Set(signatureHeader, signature)
	return signAnswer(t.secret, signature)
}

// verify closes an answer that is not the peer's.
func verify(answer *http.Response, expected string) error {
	theirs := answer.Header.Get(versionHeader)
	if theirs == version && isSame(answer.Header.Get(signatureHeader), expected) {
		return nil
	}
	_ = answer.Body.Close()
	switch theirs {
	case "":
		return fmt.Errorf("something else has its port, and answered %d", answer.StatusCode)
	case version:
		return errors.New("it does not have the same secret")
	}
	return fmt.Errorf("it speaks protocol version %q, and this node version %s", theirs, version)
}

// call is a request, until its answer has been read or closed.
type call struct {
	transport *transport
	request   *http.Request
	caller    context.Context
	cancel    context.CancelCauseFunc
	timer     *time.Timer           // brings in the prober
	heard     atomic.Bool           // since the prober last looked
	bodyErr   atomic.Pointer[error] // from the request's own body
	ended     bool
}

func (c *call) end() {
	if !c.timer.Stop() {
		c.transport.unwatch(c)
	}
	c.cancel(nil)
}

// explain blames the peer for all that the caller did not cause.
func (c *call) explain(err error) error {
	if bodyErr := c.bodyErr.Load(); bodyErr != nil {
		return *bodyErr
	}
	if c.caller.Err() != nil {
		return context.Cause(c.caller)
	}
	if cause := context.Cause(c.request.Context()); errors.Is(cause, errSilent) {
		err = cause
	}
	// Only the words: a cut connection's io.ErrUnexpectedEOF, or a dial's time-out, would mislead errors.Is.
	return fmt.Errorf("%w: %s: %s", ErrUnreachable, c.request.URL.Host, err.Error())
}

type requestBody struct {
	io.ReadCloser
	call *call
}

func (b requestBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		b.call.bodyErr.Store(new(err))
	}
	return n, err
}

type answerBody struct {
	body io.ReadCloser
	call *call
}

func (b answerBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == nil {
		b.call.heard.Store(true)
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		err = b.call.explain(err)
	}
	b.call.end()
	return n, err
}

func (b answerBody) Close() error {
	defer b.call.end()
	return b.body.Close()
}
