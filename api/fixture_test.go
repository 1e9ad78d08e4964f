package api_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/api/gate"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/internal/server"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/store/storetest"
)

var (
	definition *openapi3.T
	operations routers.Router
	succeeded  sync.Map // the operations whose successful answer some test has validated
)

func TestMain(m *testing.M) {
	var err error
	if definition, err = openapi3.NewLoader().LoadFromData(rankyard.OpenAPI); err == nil {
		operations, err = legacy.NewRouter(definition) // validates the document too
	}
	if err != nil {
		panic(err)
	}
	code := storetest.Run(m)
	if code == 0 && flag.Lookup("test.run").Value.String() == "" {
		eachOperation(func(_, _ string, operation *openapi3.Operation) {
			if _, ok := succeeded.Load(operation.OperationID); !ok {
				fmt.Println("no test has validated a successful answer of", operation.OperationID)
				code = 1
			}
		})
	}
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

func eachOperation(visit func(method, path string, operation *openapi3.Operation)) {
	for path, item := range definition.Paths.Map() {
		for method, operation := range item.Operations() {
			visit(method, path, operation)
		}
	}
}

// fixture is a whole server on a database of its own. It checks every answer against openapi.yaml.
type fixture struct {
	t                *testing.T
	url, databaseURL string
	token            string
	limits           gate.Limits
}

func serve(t *testing.T) fixture { return fixture{t: t, databaseURL: storetest.URL(t)}.replica() }

// replica starts a server on the fixture's database.
func (f fixture) replica() fixture {
	t := f.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f.url = "http://" + listener.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	token, stopped := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		defer close(token)
		assert.NoError(t, server.Run(ctx, server.Config{
			Listener: listener, DatabaseURL: f.databaseURL, NodeTimeout: time.Hour, Storage: "/default", Log: slog.New(slog.DiscardHandler),
			Limits: f.limits, FirstToken: func(_, secret string, _ trust.Fingerprint) { token <- secret },
		}))
	}()
	t.Cleanup(func() {
		stop()
		<-stopped
	})
	if f.token == "" {
		f.token = <-token
	}
	return f
}

func (f fixture) as(token string) fixture {
	f.token = token
	return f
}

type answer struct {
	*http.Response
	body []byte
}

// call sends "METHOD /path" with a body and pairs of headers.
func (f fixture) call(line, body string, headers ...string) answer {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = response.Body.Close() })
	a := answer{Response: response}
	streams := response.Header.Get("Content-Type") == "text/event-stream"
	if !streams {
		a.body, err = io.ReadAll(response.Body)
		require.NoError(f.t, err)
	}
	if route, parameters, err := operations.FindRoute(request); err == nil {
		require.NoError(f.t, openapi3filter.ValidateResponse(f.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route, PathParams: parameters},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(a.body)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: streams},
		}), line)
		if response.StatusCode < http.StatusBadRequest {
			succeeded.Store(route.Operation.OperationID, true)
		}
	}
	return a
}

func expect[T any](f fixture, status int, line, body string, headers ...string) (value T) {
	f.t.Helper()
	a := f.call(line, body, headers...)
	require.Equal(f.t, status, a.StatusCode, "%s: %s", line, a.body)
	if len(a.body) > 0 {
		require.NoError(f.t, json.Unmarshal(a.body, &value))
	}
	return value
}

func get[T any](f fixture, path string) T {
	f.t.Helper()
	return expect[T](f, http.StatusOK, "GET "+path, "")
}

// submit adds top-level JSON members to a job of two ranks.
func (f fixture) submit(members string) client.Job {
	return expect[client.Job](f, http.StatusCreated, "POST /api/v1/jobs", `{`+members+`"roles": {"r": {"ranks_per_node": 2, "command": "python fit.py"}}}`)
}

func (f fixture) awaitState(id string, state client.JobState) (j client.Job) {
	testkit.Await(f.t, "job to be "+string(state), func() bool {
		j = get[client.Job](f, "/api/v1/jobs/"+id)
		return j.State == state
	})
	return j
}

func (f fixture) newToken(name, role string) string {
	return expect[client.NewToken](f, http.StatusCreated, "POST /api/v1/tokens", fmt.Sprintf(`{"name": %q, "role": %q}`, name, role)).Secret
}

// events reads a stream of server-sent events, and checks each against its schema.
type events struct {
	t      *testing.T
	lines  *bufio.Scanner
	schema *openapi3.Schema
	lastID string
}

func (f fixture) follow(path string, schema *openapi3.Schema, headers ...string) *events {
	a := f.call("GET "+path, "", headers...)
	require.Equal(f.t, http.StatusOK, a.StatusCode)
	return &events{t: f.t, lines: bufio.NewScanner(a.Body), schema: schema}
}

// next returns false at the end event.
func (e *events) next(into any) bool {
	for e.lines.Scan() {
		switch name, value, _ := strings.Cut(e.lines.Text(), ": "); name {
		case "id":
			e.lastID = value
		case "event":
			require.Equal(e.t, "end", value)
			return false
		case "data":
			var generic any
			require.NoError(e.t, json.Unmarshal([]byte(value), &generic))
			require.NoError(e.t, e.schema.VisitJSON(generic))
			require.NoError(e.t, json.Unmarshal([]byte(value), into))
			return true
		}
	}
	e.t.Fatal("the stream broke off: ", e.lines.Err())
	return false
}

// agent speaks the agents' protocol, as the test directs.
type agent struct {
	*wire.Conn[wire.FromServer, wire.FromAgent]
	t                *testing.T
	name, credential string
}

func (f fixture) connect() agent { return f.connectAs("box") }

// join returns a new node's credential.
func (f fixture) join(name string) string {
	credential := secret.New()
	expect[any](f.as(f.newToken(name, "join")), http.StatusNoContent, "POST /agent/v1/node", fmt.Sprintf(`{"node": %q, "secret": %q}`, name, credential))
	return credential
}

func (f fixture) connectAs(name string) agent {
	return f.connectWith(f.join(name), name)
}

// linkTo returns the way of the agent's own code to some replicas.
func (a agent) linkTo(urls ...string) *uplink.Link {
	dir := a.t.TempDir()
	require.NoError(a.t, os.WriteFile(uplink.CredentialPath(dir), fmt.Appendf(nil, `{"version": 1, "node": %q, "secret": %q}`, a.name, a.credential), 0o600))
	link, err := uplink.Open(uplink.Config{Servers: urls, Node: a.name, Dir: dir})
	require.NoError(a.t, err)
	return link
}

func (f fixture) dial(credential, name string) agent {
	header := http.Header{"Authorization": {"Bearer " + credential}}
	socket, _, err := websocket.DefaultDialer.Dial("ws"+f.url[len("http"):]+"/agent/v1/connect", header)
	require.NoError(f.t, err)
	succeeded.Store("connectAgent", true)
	a := agent{wire.NewConn[wire.FromServer, wire.FromAgent](socket, nil), f.t, name, credential}
	f.t.Cleanup(a.Close)
	return a
}

func (f fixture) connectWith(credential, name string) agent {
	a := f.dial(credential, name)
	facts := node.Facts{Slots: 2, GPUs: []node.GPU{{Index: "0"}, {Index: "1"}}}
	require.NoError(f.t, a.Send(wire.FromAgent{Hello: &wire.Hello{Protocol: wire.AgentProtocol, Node: name, Facts: facts, FilesAddress: name + ":9", FilesKey: []byte("key")}}))
	return a
}

func (a agent) await(goal wire.Goal) wire.Key {
	return a.awaitAssignment(func(assignment wire.Assignment) bool { return assignment.Goal == goal }).Key
}

func (a agent) awaitAssignment(wanted func(wire.Assignment) bool) wire.Assignment {
	for {
		message, err := a.Receive()
		require.NoError(a.t, err)
		if d := message.Desired; d != nil && slices.ContainsFunc(d.Assignments, wanted) {
			return d.Assignments[slices.IndexFunc(d.Assignments, wanted)]
		}
	}
}

func (a agent) report(key wire.Key, report job.Report) {
	require.NoError(a.t, a.Send(wire.FromAgent{Report: &wire.Report{Key: key, Report: report}}))
}
