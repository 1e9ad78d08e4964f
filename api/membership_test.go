package api_test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/secret"
)

func (a agent) awaitHangUp() {
	for _, err := a.Receive(); err == nil; _, err = a.Receive() {
		require.NoError(a.t, a.Ping()) // so that it is not its silence that ends it
	}
}

func TestANameIsItsFirstAgentsUntilItIsRemoved(t *testing.T) {
	f := serve(t)
	token, dir := f.newToken("nodes", "join"), t.TempDir()
	connect := func(dir, token string) error {
		link, err := uplink.Open(uplink.Config{Servers: []string{f.url}, JoinToken: token, Node: "box", Dir: dir})
		if err != nil {
			return err
		}
		socket, err := link.Connect(t.Context())
		if err == nil {
			_ = socket.Close()
		}
		return err
	}
	assert.ErrorContains(t, connect(dir, ""), "has not joined a cluster yet")
	assert.ErrorIs(t, connect(dir, "ry_WRONG"), uplink.ErrRefused)
	require.NoError(t, connect(dir, token))
	info, err := os.Stat(uplink.CredentialPath(dir))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())
	assert.ErrorContains(t, connect(t.TempDir(), token), "rankyard nodes remove box")
	assert.Len(t, get[client.TokenPage](f, "/api/v1/tokens").Items, 2, "a node's credential is no token")

	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/nodes", "")
	require.NoError(t, connect(dir, token), "it has its own credential")
	require.NoError(t, connect(dir, ""))

	expect[any](f, http.StatusNoContent, "DELETE /api/v1/nodes/box", "")
	expect[any](f, http.StatusNotFound, "DELETE /api/v1/nodes/box", "")
	assert.ErrorIs(t, connect(dir, ""), uplink.ErrRemoved)
	assert.ErrorContains(t, connect(dir, token), "needs a new join token", "as when systemd starts it again")
	assert.NoError(t, connect(dir, f.newToken("again", "join")))
}

func TestJoiningCanBeRepeatedButNotWithAnothersSecret(t *testing.T) {
	f := serve(t)
	joiner, own := f.as(f.newToken("nodes", "join")), secret.New()
	join := func(status int, name, secret string) {
		expect[any](joiner, status, "POST /agent/v1/node", fmt.Sprintf(`{"node": %q, "secret": %q}`, name, secret))
	}
	join(http.StatusNoContent, "box", own)
	join(http.StatusNoContent, "box", own)
	join(http.StatusGone, "other", own)
	join(http.StatusGone, "other", f.token)
	join(http.StatusBadRequest, "other", "ry_SHORT")
	join(http.StatusBadRequest, "../other", secret.New())
}

func TestANodeSpeaksOnlyForItself(t *testing.T) {
	s := startSaver(t)
	credential := s.join("other")
	message, err := s.connectWith(credential, "box").Receive()
	require.NoError(t, err)
	assert.Contains(t, message.Refusal, `the credential is other's, and cannot speak for "box"`)

	other := s.connectWith(credential, "other")
	other.report(s.key, job.Report{Sequence: 99, Stage: job.StageEnded})
	require.NoError(t, other.Send(wire.FromAgent{Logs: &wire.Logs{Key: s.key, To: 1, Lines: []job.LogLine{{Role: "r", Text: "forged"}}}}))
	for message = (wire.FromServer{}); message.Stored == nil; {
		message, err = other.Receive()
		require.NoError(t, err)
		assert.True(t, message.Desired == nil || len(message.Desired.Assignments) == 0)
	}
	assert.Empty(t, get[client.LogPage](s.fixture, s.path+"/logs").Items)
	assert.Equal(t, client.AttemptPhaseRunning, get[client.Job](s.fixture, s.path).Attempts[0].Phase)
}

func TestRemovingANodeHangsUpAndItsJobsLoseIt(t *testing.T) {
	s := startSaver(t)
	assert.Contains(t, s.refusal("DELETE /api/v1/nodes/box"), "still has the job "+s.key.Job)
	expect[any](s.fixture, http.StatusNoContent, "DELETE /api/v1/nodes/box?force=true", "")
	s.agent.awaitHangUp()
	assert.Empty(t, get[client.NodePage](s.fixture, "/api/v1/nodes").Items)
	assert.Contains(t, s.awaitState(s.key.Job, client.JobStateQueued).Attempts[0].Failure.Message, "removed from the cluster")
}

func TestANodeDrainsItselfAndLeaves(t *testing.T) {
	f := serve(t)
	box := f.connect()
	_, err := box.Receive()
	require.NoError(t, err)
	expect[any](f.as(box.credential), http.StatusNoContent, "POST /agent/v1/node/drain?reason=over", "")
	assert.Equal(t, client.RestrictionKindDraining, get[client.Node](f, "/api/v1/nodes/box").Restriction.Kind)
	dependents, err := box.linkTo(f.url).HandOver(t.Context())
	require.NoError(t, err)
	assert.Empty(t, dependents)
	expect[any](f.as(box.credential), http.StatusOK, "POST /agent/v1/node/handover", "")
	expect[any](f.as(box.credential), http.StatusNoContent, "DELETE /agent/v1/node", "")
	assert.NoError(t, box.linkTo(f.url).Leave(t.Context()), "it may be repeated")

	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/box", "")
	_, err = f.connect().Receive()
	require.NoError(t, err)
	assert.Nil(t, get[client.Node](f, "/api/v1/nodes/box").Restriction, "a new node of that name starts afresh")
}

func TestTheNewestProtocolThatBothSpeakIsUsed(t *testing.T) {
	f := serve(t)
	answer := func(name string, oldest, newest int) wire.FromServer {
		a := f.dial(f.join(name), name)
		require.NoError(t, a.Send(wire.FromAgent{Hello: &wire.Hello{Protocol: newest, Oldest: oldest, Node: name}}))
		message, err := a.Receive()
		require.NoError(t, err)
		return message
	}
	assert.Equal(t, wire.AgentProtocol, answer("newer", wire.AgentProtocol, wire.AgentProtocol+1).Welcome.Protocol)
	assert.Contains(t, answer("too-new", wire.AgentProtocol+1, wire.AgentProtocol+2).Refusal, "upgrade the server")
	assert.Contains(t, answer("too-old", 0, wire.OldestAgentProtocol-1).Refusal, "upgrade the agent")
}

func TestTheServerGivesOutItsProgram(t *testing.T) {
	f := serve(t)
	joiner := f.as(f.newToken("nodes", "join"))
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	assert.Equal(t, "\x7fELF", string(joiner.call("GET /agent/v1/programs/"+machine, "").body[:4]))
	assert.Contains(t, expect[client.Problem](joiner, http.StatusNotFound, "GET /agent/v1/programs/vax", "").Detail, "install Rankyard on the node")
	assert.Equal(t, "/default", get[client.Cluster](f, "/api/v1/cluster").Storage)
}

func TestAJobCannotMoveAnothersCheckpoint(t *testing.T) {
	s := startSaver(t)
	s.spool(false, saved(1, job.CheckpointDurable))
	other := &saver{fixture: s.fixture, agent: s.connectAs("other")}
	s.submit("")
	other.key = other.agent.await(wire.Prepare)
	forged := saved(1, job.CheckpointDurable)
	forged.Path = "/elsewhere"
	other.spool(false, forged)
	assert.Equal(t, "/ckpt/1", get[client.Checkpoint](s.fixture, "/api/v1/checkpoints/c1").Path)
}
