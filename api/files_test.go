//go:build linux

package api_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/folder"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/internal/tunnel"
)

// dialBack has the agent serve a node's folders to a replica. In place of a command, an exec tells what it was asked.
func (a agent) dialBack(to fixture) nodedir.Node {
	node, link, routes := nodedir.Node(a.t.TempDir()), a.linkTo(to.url), http.NewServeMux()
	folder.Service{Node: node, WhileUnused: func(_ string, act func()) bool { act(); return true }}.Register(routes)
	routes.Handle(wire.RouteExec, wire.Route(func(w http.ResponseWriter, r *http.Request, rank wire.Rank) *wire.Fault {
		assert.Empty(a.t, r.Header.Get("Authorization"), "a node never sees a user's token")
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); assert.NoError(a.t, err) {
			assert.NoError(a.t, conn.WriteJSON(rank))
			_ = conn.Close()
		}
		return nil
	}))
	var running sync.WaitGroup
	a.t.Cleanup(func() {
		a.Close()
		running.Wait()
	})
	open := func(ctx context.Context, question wire.Question) {
		var ticket string
		assert.NoError(a.t, json.Unmarshal(question.Payload, &ticket))
		if conn, err := link.DialBack(ctx, ticket); err == nil {
			succeeded.Store("acceptTunnel", true)
			running.Go(func() { tunnel.Serve(ctx, conn, routes) })
			_ = a.Send(wire.FromAgent{Answer: &wire.Answer{ID: question.ID}})
		}
	}
	running.Go(func() {
		for message, err := a.Receive(); err == nil; message, err = a.Receive() {
			if message.Question != nil {
				open(a.t.Context(), *message.Question)
			}
		}
	})
	return node
}

func pathsIn(listing client.FileListing) (paths []string) {
	for _, file := range listing.Items {
		paths = append(paths, file.Path+" "+string(file.Type))
	}
	return paths
}

func TestFilesAreReadThroughAnyReplicaAndOnlyInsideTheFolder(t *testing.T) {
	s := startSaver(t)
	other := s.replica()
	top := s.agent.dialBack(other).JobFolder(s.key.Job)
	testkit.WriteFiles(t, top, map[string]string{"out/a b.txt": "0123456789", "../secret": "no", "__pycache__/x.pyc": ""})
	for name, target := range map[string]string{"latest": "out", "up": "..", "data": filepath.Dir(top)} {
		require.NoError(t, os.Symlink(target, filepath.Join(top, name)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(top, "pipe"), 0o600))

	assert.Equal(t, []string{"box"}, get[client.Folder](other, s.path+"/folder").Nodes)
	box := s.path + "/folder/box"
	assert.Equal(t, []string{"data link", "latest link", "out folder", "out/a b.txt file", "pipe special", "up link"}, pathsIn(get[client.FileListing](other, box)))
	assert.Equal(t, []string{"latest folder", "latest/a b.txt file"}, pathsIn(get[client.FileListing](other, box+"?path=latest")))
	assert.Equal(t, []string{"data link"}, pathsIn(get[client.FileListing](other, box+"?path=data/")))
	assert.Equal(t, "out", get[client.FileListing](other, box+"?path="+top+"/out").Path)

	const file = "?path=out/a+b.txt"
	assert.Equal(t, "0123456789", string(other.call("GET "+box+"/content"+file, "").body))
	assert.Equal(t, "234", string(other.call("GET "+box+"/content"+file, "", "Range", "bytes=2-4").body))
	expect[client.Problem](other, http.StatusRequestedRangeNotSatisfiable, "GET "+box+"/content"+file, "", "Range", "bytes=10-12")
	assert.Equal(t, "ef46db3751d8e999", get[client.FileDigest](other, box+"/digest"+file+"&offset=10&length=5").Xxh64, "that of no bytes")

	for _, path := range []string{"../secret", "up/secret", "data/secret", "out/../../secret", filepath.Dir(top) + "/secret"} {
		for _, route := range []string{"?", "/content?", "/digest?offset=0&length=1&"} {
			assert.Contains(t, expect[client.Problem](other, http.StatusBadRequest, "GET "+box+route+"path="+path, "").Detail, "leads out")
		}
	}
	for _, path := range []string{"pipe", "out"} {
		assert.Contains(t, expect[client.Problem](other, http.StatusBadRequest, "GET "+box+"/content?path="+path, "").Detail, "not a plain file")
	}
	assert.Equal(t, "on box: gone does not exist", expect[client.Problem](other, http.StatusNotFound, "GET "+box+"?path=gone", "").Detail)
	expect[client.Problem](other, http.StatusBadRequest, "GET "+box+"?subject={}", "")
	expect[client.Problem](other, http.StatusNotFound, "GET "+s.path+"/folder/stranger", "")
	expect[client.Problem](s.as(s.agent.credential), http.StatusNotFound, "GET /agent/v1/tunnels/guess", "")
}

func TestOnlyItsOwnerDeletesAFolderAndOnlyAfterTheJob(t *testing.T) {
	s := startSaver(t)
	ada, line := s.as(s.newToken("ada", "member")), "DELETE "+s.path+"/folder/box"
	assert.Contains(t, s.refusal(line), "is using the folder")
	assert.Contains(t, *get[client.Folder](s.fixture, s.path+"/folder").KeptBecause, "is using the folder")
	s.report.Ranks[0].Exit, s.report.Ranks[1].Exit = &job.Exit{}, &job.Exit{}
	s.reach(job.StageEnded)
	s.spool(true)
	s.awaitState(s.key.Job, client.JobStateSucceeded)
	top := s.agent.dialBack(s.fixture).JobFolder(s.key.Job)
	testkit.WriteFiles(t, top, map[string]string{"result": ""})

	expect[client.Problem](ada, http.StatusForbidden, line, "")
	assert.DirExists(t, top)
	assert.Nil(t, get[client.Folder](s.fixture, s.path+"/folder").KeptBecause)
	for range 2 {
		expect[any](s.fixture, http.StatusNoContent, line, "")
		assert.NoDirExists(t, top)
	}
}

func TestACheckpointsCopyOpensOnlyItsOwnFiles(t *testing.T) {
	s := startSaver(t)
	const id = "000001-000000001-testtest"
	s.spool(false, job.Checkpoint{ID: id, State: job.CheckpointDurable, Kind: job.Numbered, Folder: "nodes:run", Path: "nodes:run/5", Nodes: []string{"box"}})
	storage := s.agent.dialBack(s.fixture).Storage()
	testkit.WriteFiles(t, storage, map[string]string{"run/5/" + id + ".manifest.json": "{}", "run/5/notes": "private"})

	box := "/api/v1/checkpoints/" + id + "/copies/box"
	assert.Equal(t, []string{id + ".manifest.json file"}, pathsIn(get[client.FileListing](s.fixture, box)))
	assert.Equal(t, "{}", string(s.call("GET "+box+"/content?path="+id+".manifest.json", "").body))
	for _, path := range []string{"notes", id + ".x/../notes"} {
		expect[client.Problem](s.fixture, http.StatusNotFound, "GET "+box+"/content?path="+path, "")
	}
	expect[client.Problem](s.fixture, http.StatusNotFound, "GET /api/v1/checkpoints/"+id+"/copies/stranger", "")
}

func TestExecReachesTheRanksNodeForTheOwnerAlone(t *testing.T) {
	s := startSaver(t)
	s.agent.dialBack(s.fixture)
	api, err := client.Connect(s.url, s.token)
	require.NoError(t, err)
	conn, err := api.DialExec(t.Context(), s.key.Job, client.ExecParams{Rank: new(1)})
	require.NoError(t, err)
	defer conn.Close()
	var asked wire.Rank
	require.NoError(t, conn.ReadJSON(&asked))
	assert.Equal(t, wire.Rank{Key: s.key, Role: "r", Rank: 1}, asked)
	succeeded.Store("exec", true)
	_, err = io.ReadAll(conn.NetConn())
	assert.NoError(t, err, "the node's hanging up comes through")

	line := "GET " + s.path + "/exec"
	expect[client.Problem](s.as(s.newToken("ada", "member")), http.StatusForbidden, line, "")
	assert.Equal(t, "Upgrade", *expect[client.Problem](s.fixture, http.StatusBadRequest, line, "").Field)
	// Any page may open a websocket, and the browser would send the cookie along.
	cookie := s.call("POST /api/v1/session", "").Cookies()[0]
	expect[client.Problem](s.as(""), http.StatusUnauthorized, line, "", "Cookie", cookie.Name+"="+cookie.Value)
}
