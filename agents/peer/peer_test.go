package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var secret = []byte("the job's secret")

func guarded(next http.HandlerFunc) http.Handler {
	return Guard(func(*http.Request) []byte { return secret }, next)
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func keyOf(t testing.TB) *psk.Key {
	if strings.HasPrefix(t.Name(), "TestEncrypted") {
		return psk.New(secret)
	}
	return nil
}

func serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Listener = keyOf(t).Listener(server.Listener)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func client(t testing.TB, patience time.Duration) *http.Client {
	client := Client(secret, keyOf(t), patience)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func post(client *http.Client, url string, body io.Reader) (string, error) {
	answer, err := client.Post(url, "text/plain", body)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	return string(text), err
}

func TestSignedRequestsPassAndShareConnections(t *testing.T) {
	const parallel = 16
	var opened, closed atomic.Int32
	var arrived sync.WaitGroup
	server := httptest.NewUnstartedServer(http.StripPrefix("/a", guarded(func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		echo(w, r)
	})))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	c := client(t, time.Hour)
	for range 3 {
		var requests sync.WaitGroup
		arrived.Add(parallel)
		for range parallel {
			requests.Go(func() {
				text, err := post(c, server.URL+"/a/é b?c=%2F", strings.NewReader("hello"))
				assert.NoError(t, err)
				assert.Equal(t, "hello", text)
			})
		}
		requests.Wait()
	}
	assert.EqualValues(t, parallel, opened.Load())
	c.CloseIdleConnections()
	testkit.Await(t, "the connections to close", func() bool { return closed.Load() == parallel })
}

func TestGuardRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		ours, theirs []byte
		change       func(*http.Request)
	}{
		"another secret":  {secret, []byte("other"), func(*http.Request) {}},
		"no secret":       {nil, nil, func(*http.Request) {}},
		"no signature":    {secret, secret, func(r *http.Request) { r.Header.Del(signatureHeader) }},
		"another version": {secret, secret, func(r *http.Request) { r.Header.Set(versionHeader, "2") }},
		"another method":  {secret, secret, func(r *http.Request) { r.Method = http.MethodDelete }},
		"another query":   {secret, secret, func(r *http.Request) { r.RequestURI += "c" }},
	} {
		request, answer := httptest.NewRequest(http.MethodGet, "/a?b", nil), httptest.NewRecorder()
		(&transport{secret: c.theirs}).sign(request)
		c.change(request)
		Guard(func(*http.Request) []byte { return c.ours }, http.HandlerFunc(echo)).ServeHTTP(answer, request)
		assert.Equal(t, http.StatusForbidden, answer.Code, name)
		assert.Empty(t, answer.Header().Get(signatureHeader), name)
	}
}

func TestOthersAreUnreachable(t *testing.T) {
	for want, handler := range map[string]http.Handler{
		"something else": http.HandlerFunc(echo),
		"same secret":    Guard(func(*http.Request) []byte { return []byte("other") }, http.HandlerFunc(echo)),
		`version "2"`:    http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(versionHeader, "2") }),
		"EOF": guarded(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}),
	} {
		_, err := post(client(t, time.Hour), serve(t, handler).URL, nil)
		assert.ErrorIs(t, err, ErrUnreachable)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	gone := serve(t, guarded(echo))
	gone.Close()
	_, err := post(client(t, time.Hour), gone.URL, nil)
	assert.ErrorIs(t, err, ErrUnreachable)
}

func TestAStaleConnectionCostsOneRetry(t *testing.T) {
	var breaks atomic.Int32
	server, c := serve(t, guarded(func(w http.ResponseWriter, r *http.Request) {
		if breaks.Add(-1) >= 0 {
			panic(http.ErrAbortHandler)
		}
		echo(w, r)
	})), client(t, time.Hour)
	after := func(n int32, body io.Reader) (string, error) {
		breaks.Store(0)
		_, err := post(c, server.URL, nil)
		require.NoError(t, err)
		breaks.Store(n)
		return post(c, server.URL, body)
	}
	text, err := after(1, strings.NewReader("again"))
	require.NoError(t, err)
	assert.Equal(t, "again", text)
	_, err = after(2, strings.NewReader("again"))
	assert.ErrorIs(t, err, ErrUnreachable)
	_, err = after(1, io.MultiReader(strings.NewReader("once")))
	assert.ErrorIs(t, err, ErrUnreachable)
}

func TestASlowPeerIsWaitedFor(t *testing.T) {
	var probes atomic.Int32
	release := make(chan struct{})
	guard := guarded(func(http.ResponseWriter, *http.Request) { <-release })
	server, c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(probeHeader) != "" && probes.Add(1) == 2*probesPerPatience {
			close(release)
		}
		guard.ServeHTTP(w, r)
	})), client(t, time.Second)
	began := time.Now()
	var requests sync.WaitGroup
	for range 8 {
		requests.Go(func() {
			_, err := post(c, server.URL, nil)
			assert.NoError(t, err)
		})
	}
	requests.Wait()
	assert.Greater(t, time.Since(began), time.Second, "the requests share one prober")
}

func TestAFrozenPeerIsUnreachable(t *testing.T) {
	const patience = 200 * time.Millisecond
	thaw := make(chan struct{})
	defer close(thaw)
	begin := guarded(func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() })
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/answering" && r.Header.Get(probeHeader) == "" {
			begin.ServeHTTP(w, r)
		}
		<-thaw
	}))
	for path, size := range map[string]int{"/waiting": 0, "/answering": 0, "/sending": 32 << 20} {
		began := time.Now()
		_, err := post(client(t, patience), server.URL+path, strings.NewReader(strings.Repeat("x", size)))
		assert.ErrorIs(t, err, ErrUnreachable, path)
		assert.ErrorContains(t, err, "silent", path)
		assert.GreaterOrEqual(t, time.Since(began), patience, path)
	}
}

func TestTheCallersFaultsAreNotThePeers(t *testing.T) {
	broken, c := errors.New("broken"), client(t, time.Hour)
	_, err := post(c, serve(t, guarded(echo)).URL, iotest.ErrReader(broken))
	assert.ErrorIs(t, err, broken)
	assert.NotErrorIs(t, err, ErrUnreachable)

	ctx, cancel := context.WithCancel(t.Context())
	server := serve(t, guarded(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	_, err = c.Do(request)
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, ErrUnreachable)
}

func TestEncryptedRequestsBehaveAlike(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"others":              TestOthersAreUnreachable,
		"a stale connection":  TestAStaleConnectionCostsOneRetry,
		"a slow peer":         TestASlowPeerIsWaitedFor,
		"a frozen peer":       TestAFrozenPeerIsUnreachable,
		"the caller's faults": TestTheCallersFaultsAreNotThePeers,
	} {
		t.Run(name, test)
	}
}

func TestEncryptedPortsRefusePlainRequests(t *testing.T) {
	server := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request came through") }))
	_, err := post(Client(secret, nil, time.Hour), server.URL, nil)
	assert.ErrorIs(t, err, ErrUnreachable)
}

func TestEncryptedClientsGiveUpOnAPeerThatFreezesBeforeTheHandshake(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, err = post(client(t, 200*time.Millisecond), "http://"+listener.Addr().String(), nil)
	assert.ErrorIs(t, err, ErrUnreachable)
	assert.ErrorContains(t, err, "silent")
}

func TestATicketOpensItsOwnSubjectAtItsOwnServer(t *testing.T) {
	server := httptest.NewUnstartedServer(Guard(func(r *http.Request) []byte { return []byte(Ticket(secret, r.URL.Path)) }, http.HandlerFunc(echo)))
	server.Listener = TicketListener(server.Listener, secret)
	server.Start()
	defer server.Close()
	try := func(c *http.Client, path string) error {
		defer c.CloseIdleConnections()
		_, err := post(c, server.URL+path, nil)
		return err
	}
	ticket := Ticket(secret, "/ada")
	require.NoError(t, try(TicketClient(ticket, time.Hour), "/ada"))
	assert.ErrorContains(t, try(TicketClient(ticket, time.Hour), "/bob"), "same secret")
	assert.ErrorContains(t, try(TicketClient(Ticket([]byte("other"), "/ada"), time.Hour), "/ada"), "same secret")
	assert.ErrorIs(t, try(Client([]byte(ticket), nil, time.Hour), "/ada"), ErrUnreachable)
}

func BenchmarkSmallRequest(b *testing.B) {
	plain := serve(b, http.HandlerFunc(echo))
	measure := func(name string, c *http.Client, url string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := post(c, url, strings.NewReader("step"))
				require.NoError(b, err)
			}
		})
	}
	measure("plain", plain.Client(), plain.URL)
	measure("peer", client(b, 10*time.Second), serve(b, guarded(echo)).URL)
}
