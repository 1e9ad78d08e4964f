package storagetest

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7/pkg/signer"
)

// Proxy stands between a store and the server. One fault holds at a time, until the next or Heal.
// A nil match means every request; a match is called for one request at a time.
type Proxy struct {
	Address string // IP:PORT

	secretKey string
	transport *http.Transport

	mu      sync.Mutex // guards the rest
	backend string     // empty while the server is stopped
	fault   *fault
	matched int
}

type fault struct {
	match  func(*http.Request) bool
	handle func(w http.ResponseWriter, r *http.Request, healed <-chan struct{})
	healed chan struct{}
}

func newProxy(t testing.TB, secretKey string) *Proxy {
	p := &Proxy{secretKey: secretKey, transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32}}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	p.Address = server.Listener.Addr().String()
	t.Cleanup(func() {
		p.Heal()
		server.CloseClientConnections()
		server.Close()
		p.transport.CloseIdleConnections()
	})
	return p
}

// Fail answers the matching requests with 503.
func (p *Proxy) Fail(match func(*http.Request) bool) {
	p.Answer(match, http.StatusServiceUnavailable, "ServiceUnavailable")
}

// Answer answers the matching requests with one of S3's errors.
func (p *Proxy) Answer(match func(*http.Request) bool, status int, code string) {
	p.set(&fault{match: match, handle: func(w http.ResponseWriter, r *http.Request, _ <-chan struct{}) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code><Message>The test says so.</Message></Error>")
	}})
}

// Stall holds the matching requests unread. When the fault ends, their connections break, so that
// no request lands after its sender has given it up.
func (p *Proxy) Stall(match func(*http.Request) bool) {
	p.set(&fault{match: match, handle: func(_ http.ResponseWriter, r *http.Request, healed <-chan struct{}) {
		select {
		case <-healed:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}})
}

// LoseAnswers lets the matching requests take effect, and then breaks their connections.
func (p *Proxy) LoseAnswers(match func(*http.Request) bool) {
	p.set(&fault{match: match, handle: func(_ http.ResponseWriter, r *http.Request, _ <-chan struct{}) {
		p.forward(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}})
}

// IgnoreConditions makes the server one that overwrites in spite of If-None-Match.
func (p *Proxy) IgnoreConditions() {
	p.set(&fault{match: IsConditional, handle: func(w http.ResponseWriter, r *http.Request, _ <-chan struct{}) {
		body := r.Body
		if strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
			body = io.NopCloser(httputil.NewChunkedReader(body))
		}
		data, err := io.ReadAll(body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		// The condition is under the signature, so the request has to be made anew.
		plain := httptest.NewRequestWithContext(r.Context(), r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(data))
		plain.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
		p.forward(w, signer.SignV4(*plain, accessKey, p.secretKey, "", region))
	}})
}

// Heal ends the fault.
func (p *Proxy) Heal() { p.set(nil) }

// Matched counts the requests that the latest fault has matched.
func (p *Proxy) Matched() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.matched
}

// IsConditional matches the request of a Create.
func IsConditional(r *http.Request) bool {
	return r.Method == http.MethodPut && r.Header.Get("If-None-Match") != ""
}

// IsPart matches the upload of one part of a large file.
func IsPart(r *http.Request) bool { return r.URL.Query().Has("partNumber") }

func (p *Proxy) set(next *fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault != nil {
		close(p.fault.healed)
	}
	if p.fault = next; next != nil {
		next.healed, p.matched = make(chan struct{}), 0
	}
}

func (p *Proxy) forwardTo(backend string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backend = backend
}

func (p *Proxy) faultFor(r *http.Request) *fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault == nil || p.fault.match != nil && !p.fault.match(r) {
		return nil
	}
	p.matched++
	return p.fault
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	if fault := p.faultFor(r); fault != nil {
		fault.handle(w, r, fault.healed)
		return
	}
	p.forward(w, r)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	backend := p.backend
	p.mu.Unlock()
	if backend == "" {
		panic(http.ErrAbortHandler)
	}
	(&httputil.ReverseProxy{
		// The Host header stays, since it is signed.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", backend },
		Transport:    p.transport,
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, r)
}
