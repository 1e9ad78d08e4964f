package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/api/gate"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store/storetest"
)

func serveWith(t *testing.T, change func(*gate.Limits)) fixture {
	f := fixture{t: t, databaseURL: storetest.URL(t), limits: gate.Defaults}
	change(&f.limits)
	return f.replica()
}

// head sends a request's head and nothing else, and returns the answer's status, or 0 if there is none.
func (f fixture) head(line string, headers ...string) int {
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n%s\r\n", line, f.token, strings.Join(append(headers, ""), "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	return response.StatusCode
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	f := serve(t)
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.head("POST /api/v1/jobs", "Content-Length: 1048577"))
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.head("PUT /api/v1/bundles/"+strings.Repeat("0", 64), "Content-Length: 100000000000"))
	assert.Equal(t, http.StatusUnauthorized, f.as("wrong").head("POST /api/v1/jobs", "Content-Length: 10"))
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, f.head("GET /api/v1/jobs", "X-Long: "+strings.Repeat("x", 300<<10)))
}

func TestDeepBodiesAreRefused(t *testing.T) {
	f := serve(t)
	for _, route := range []string{"jobs", "tokens", "job-files", "jobs/x/rerun", "jobs/x/indexes/y/search"} {
		problem := expect[client.Problem](f, http.StatusBadRequest, "POST /api/v1/"+route, strings.Repeat(`{"a":[`, 100_000))
		assert.Contains(t, problem.Detail, "nested too deeply", route)
	}
	for _, opening := range []string{"[", "{a: ", "- ", "? "} {
		text := strings.Repeat(opening, 65536/len(opening))
		assert.Less(t, len(expect[client.Problem](f, http.StatusBadRequest, "POST /api/v1/job-files", fmt.Sprintf(`{"text": %q}`, text)).Detail), 1000)
	}
}

func TestOneTokensFloodLeavesOthersAlone(t *testing.T) {
	f := serveWith(t, func(l *gate.Limits) { l.Rate, l.Burst = 0, 3 })
	eve := f.as(f.newToken("eve", "viewer"))
	for range 3 {
		get[client.Token](eve, "/api/v1/session")
	}
	refusal := eve.call("GET /api/v1/session", "")
	assert.Equal(t, []any{http.StatusTooManyRequests, "1"}, []any{refusal.StatusCode, refusal.Header.Get("Retry-After")})
	get[client.Token](f, "/api/v1/session")
}

func TestTheClientWaitsOutALimit(t *testing.T) {
	f := serveWith(t, func(l *gate.Limits) { l.Rate, l.Burst = 2, 1 })
	api, err := client.Connect(f.url, f.token)
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		assert.NoError(t, client.Discard(api.CreateToken(t.Context(), client.TokenRequest{Name: name})))
	}
}

func TestOpenStreamsAreCounted(t *testing.T) {
	f := serveWith(t, func(l *gate.Limits) { l.Open = 1 })
	stream := f.call("GET /api/v1/events", "")
	assert.Contains(t, expect[client.Problem](f, http.StatusTooManyRequests, "GET /api/v1/events", "").Detail, "open already")
	require.NoError(t, stream.Body.Close())
	testkit.Await(t, "the stream's place to be free", func() bool { return f.call("GET /api/v1/session", "").StatusCode == http.StatusOK })
}

func TestGuessingIsSlowedButLocksNobodyOut(t *testing.T) {
	f := serveWith(t, func(l *gate.Limits) { l.FailureRate, l.FailureBurst = 0, 2 })
	for i, status := range []int{http.StatusUnauthorized, http.StatusUnauthorized, http.StatusTooManyRequests} {
		expect[any](f.as(fmt.Sprint("ry_", i)), status, "GET /api/v1/session", "")
	}
	get[client.Token](f, "/api/v1/session")
}

func TestOneConnectionTooManyIsHungUpOn(t *testing.T) {
	f := serveWith(t, func(l *gate.Limits) { l.Connections = 2 })
	first := f.call("GET /api/v1/events", "")
	assert.Equal(t, []int{http.StatusOK, 0}, []int{f.head("GET /healthz"), f.head("GET /healthz")})
	require.NoError(t, first.Body.Close())
	testkit.Await(t, "the connection's place to be free", func() bool { return f.head("GET /healthz") == http.StatusOK })
}
