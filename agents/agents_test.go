//go:build linux

package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/agents/runner"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
	"github.com/rankyard/rankyard/internal/wake"
)

var quiet = slog.New(slog.DiscardHandler)

// standIn is the runner's end of a supervisor's connection.
type standIn struct {
	*supervisor
	t    *testing.T
	conn net.Conn
	from *json.Decoder
}

// superviseStandIn starts a supervisor that finds a runner with these reports.
func superviseStandIn(t *testing.T, server string, first wire.FromRunner) standIn {
	link, err := uplink.Open(uplink.Config{Servers: []string{server}, JoinToken: "token", Node: "box", Dir: t.TempDir()})
	require.NoError(t, err)
	a := &agent{
		Config: Config{Name: "box", Log: quiet}, link: link, dir: nodedir.Node(t.TempDir()),
		reportsChanged: wake.New(), logsGrew: wake.New(), metrics: newMetrics(),
	}
	s := newSupervisor(a, "job")
	require.NoError(t, s.state.Create())
	file, err := listen(s.state)
	require.NoError(t, err)
	defer file.Close()
	listener, err := net.FileListener(file)
	require.NoError(t, err)
	defer listener.Close()
	a.running.Go(func() { s.run(t.Context()) })
	t.Cleanup(a.running.Wait)
	conn, err := listener.Accept()
	require.NoError(t, err)
	context.AfterFunc(t.Context(), func() { _ = conn.Close() })
	first.Protocol, first.Program = cmp.Or(first.Protocol, wire.RunnerProtocol), cmp.Or(first.Program, runner.Program())
	require.NoError(t, json.NewEncoder(conn).Encode(first))
	return standIn{s, t, conn, json.NewDecoder(conn)}
}

func (r standIn) next() (message wire.ToRunner) {
	require.NoError(r.t, r.from.Decode(&message))
	return message
}

func TestTheNextAttemptIsPreparedWhileOneFlushesAndOrdersArePassedOn(t *testing.T) {
	r := superviseStandIn(t, "", wire.FromRunner{Reports: map[int]job.Report{0: {Sequence: 3, Stage: job.StageFlushing}}})
	flushing := wire.Assignment{Key: wire.Key{Job: "job"}, Goal: wire.Stop}
	following := wire.Assignment{Key: wire.Key{Job: "job", Attempt: 1}, Goal: wire.Prepare}
	r.assign([]wire.Assignment{flushing, following})
	assert.Equal(t, wire.Stop, r.next().Assignment.Goal)
	assert.Equal(t, wire.Prepare, r.next().Assignment.Goal)

	following.Orders.Pinned = []string{"c1"}
	r.assign([]wire.Assignment{flushing, following})
	assert.Equal(t, following.Orders, r.next().Assignment.Orders)
}

func TestLocatingOutlastsTheServersAbsence(t *testing.T) {
	var tries atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.RawQuery != "job=job&path=%2Fckpt":
			http.Error(w, `{"detail": "no such thing"}`, http.StatusNotFound)
		case tries.Add(1) < 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			assert.NoError(t, json.NewEncoder(w).Encode(wire.Whereabouts{Keepers: []wire.Keeper{{Node: "other"}}}))
		}
	}))
	defer server.Close()
	r := superviseStandIn(t, server.URL, wire.FromRunner{Locate: []string{"/ckpt"}})
	assert.Equal(t, &wire.Whereabouts{Path: "/ckpt", Keepers: []wire.Keeper{{Node: "other"}}}, r.next().Whereabouts)
	require.NoError(t, json.NewEncoder(r.conn).Encode(wire.FromRunner{Protocol: wire.RunnerProtocol, Locate: []string{"/else"}}))
	assert.Equal(t, &wire.Whereabouts{Path: "/else", Error: "no such thing"}, r.next().Whereabouts)
}

func TestATicketOpensOneFolder(t *testing.T) {
	dir := nodedir.Node(t.TempDir())
	files := newFileServer(dir, quiet)
	defer files.close()
	address, err := files.serveOn("127.0.0.1")
	require.NoError(t, err)
	assert.Equal(t, address, files.listener.Addr().String(), "it listens on loopback only")
	clientFor := func(location string) *http.Client {
		return peer.TicketClient(wire.Ticket(files.key, location), time.Minute)
	}
	create := func(ticketFor, location string) error {
		at, err := storage.Parse(location)
		require.NoError(t, err)
		return remote.Store(clientFor(ticketFor), "http://"+address+"/files", at).Create(t.Context(), "owner/000001", nil)
	}
	require.NoError(t, create("nodes:ada", "nodes:ada"))
	assert.FileExists(t, filepath.Join(dir.Storage(), "ada", "owner/000001"))
	require.Error(t, create("nodes:ada", "nodes:bob"))
	assert.NoDirExists(t, filepath.Join(dir.Storage(), "bob"))
	assert.ErrorIs(t, create("s3://bucket", "s3://bucket"), fs.ErrInvalid)

	// Within it, only what belongs to checkpoints.
	require.NoError(t, os.WriteFile(uplink.CredentialPath(string(dir)), []byte("secret"), 0o600))
	at, err := storage.Parse(string(dir))
	require.NoError(t, err)
	whole, ctx := remote.Store(clientFor(string(dir)), "http://"+address+"/files", at), t.Context()
	_, err = whole.Get(ctx, "credential.json")
	for _, err := range []error{
		err, whole.ReadAt(ctx, "credential.json", make([]byte, 1), 0), whole.Delete(ctx, "credential.json"),
		whole.Put(ctx, "credential.json", storage.Bytes("forged")), whole.Create(ctx, "new", nil),
	} {
		assert.ErrorIs(t, err, fs.ErrInvalid)
	}
	listed, err := whole.List(ctx, "", 9)
	require.NoError(t, err)
	assert.Equal(t, []storage.File{{Name: "storage/ada/owner/000001"}}, listed)
}
