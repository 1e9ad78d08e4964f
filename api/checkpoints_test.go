package api_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

// saver is a running job that has opened Checkpoints, and fills the one node.
type saver struct {
	fixture
	agent  agent
	key    wire.Key
	path   string
	report job.Report
	offset int64
}

func startSaver(t *testing.T) *saver {
	s := &saver{fixture: serve(t)}
	s.agent = s.connect()
	s.path = "/api/v1/jobs/" + s.submit(`"env": {"AWS_REGION": "here"}, `).ID
	s.key = s.agent.await(wire.Prepare)
	for _, order := range []string{"/save", "/stop"} {
		assert.Contains(t, expect[client.Problem](s.fixture, http.StatusConflict, "POST "+s.path+order, "").Detail, "rankyard cancel")
	}
	s.reach(job.StagePrepared)
	s.agent.await(wire.Run)
	s.report.Ranks, s.report.SavingRoles = []job.Rank{{Role: "r", Rank: 0}, {Role: "r", Rank: 1}}, []string{"r"}
	s.reach(job.StageStarted)
	s.awaitState(s.key.Job, client.JobStateRunning)
	return s
}

func (s *saver) reach(stage job.Stage) {
	s.report.Stage = stage
	s.report.Sequence++
	s.agent.report(s.key, s.report)
}

func (s *saver) spool(last bool, records ...job.Checkpoint) {
	s.send(wire.Logs{Checkpoints: records, Last: last})
}

// send returns once the server has stored the batch.
func (s *saver) send(batch wire.Logs) {
	s.offset++
	batch.Key, batch.From, batch.To = s.key, s.offset-1, s.offset
	require.NoError(s.t, s.agent.Send(wire.FromAgent{Logs: &batch}))
	for {
		message, err := s.agent.Receive()
		require.NoError(s.t, err)
		if message.Stored != nil {
			return
		}
	}
}

func (s *saver) refusal(line string) string {
	return expect[client.Problem](s.fixture, http.StatusConflict, line, "").Detail
}

func saved(step int64, state job.CheckpointState) job.Checkpoint {
	return job.Checkpoint{
		ID: fmt.Sprint("c", step), State: state, Step: step, Kind: job.Numbered, Role: "r", Ranks: 2, Bytes: 8, Blocked: time.Second / 2,
		Folder: "/ckpt", Path: fmt.Sprint("/ckpt/", step), Nodes: []string{"box"}, At: time.Unix(1e9+step, 0),
	}
}

func TestSaveAndStop(t *testing.T) {
	s := startSaver(t)
	expect[any](s.fixture, http.StatusAccepted, "POST "+s.path+"/save", "")
	assert.Equal(t, "/default", s.agent.awaitAssignment(func(a wire.Assignment) bool { return a.Orders.Saves == 1 }).Storage)
	assert.Contains(t, expect[client.Job](s.fixture, http.StatusAccepted, "POST "+s.path+"/stop", "").Reason, "being stopped by admin")
	assert.Equal(t, wire.Run, s.agent.awaitAssignment(func(a wire.Assignment) bool { return a.Orders.Stop }).Goal)

	s.report.Halted, s.report.Ranks[0].Exit, s.report.Ranks[1].Exit = true, &job.Exit{}, &job.Exit{}
	s.reach(job.StageFlushing)
	s.agent.await(wire.Stop)
	assert.Contains(t, get[client.Job](s.fixture, s.path).Reason, "on their way to storage")
	assert.Contains(t, s.refusal("POST "+s.path+"/save"), "no running attempt")
	s.reach(job.StageEnded)
	s.spool(true, saved(7, job.CheckpointDurable))
	j := s.awaitState(s.key.Job, client.JobStateStopped)
	assert.Equal(t, []any{"stopped by admin", "/ckpt/7"}, []any{j.Reason, j.LatestCheckpoint.Path})
	assert.Contains(t, s.refusal("POST "+s.path+"/stop"), "has ended as stopped")
}

func TestCheckpointsAreListedAndPinned(t *testing.T) {
	s := startSaver(t)
	failed := saved(4, job.CheckpointFailed)
	failed.Error = "the disk is full"
	s.spool(false, saved(1, job.CheckpointDurable), saved(2, job.CheckpointDeleted), saved(3, job.CheckpointDurable), failed)
	j := get[client.Job](s.fixture, s.path)
	assert.Equal(t, []any{"c3", "the save of step 4 failed: the disk is full"}, []any{j.LatestCheckpoint.ID, *j.CheckpointError})
	assert.InDelta(t, 0.5, get[client.Checkpoint](s.fixture, "/api/v1/checkpoints/c3").BlockedSeconds, 0)
	for query, want := range map[string]string{"limit=2": "c4c3|c1|", "limit=3&deleted=true": "c4c3c2|c1|", "step=3": "c3|", "step=2": "|"} {
		var got string
		for cursor := new(""); cursor != nil; {
			page := get[client.CheckpointPage](s.fixture, s.path+"/checkpoints?"+query+*cursor)
			for _, c := range page.Items {
				got += c.ID
			}
			if got, cursor = got+"|", nil; page.NextCursor != nil {
				cursor = new("&cursor=" + *page.NextCursor)
			}
		}
		assert.Equal(t, want, got, query)
	}

	assert.Contains(t, s.refusal("PUT /api/v1/checkpoints/c4/pin"), "only a durable")
	assert.Contains(t, s.refusal("DELETE /api/v1/checkpoints/c4"), "not in storage")
	assert.True(t, expect[client.Checkpoint](s.fixture, http.StatusOK, "PUT /api/v1/checkpoints/c1/pin", "").Pinned)
	s.agent.awaitAssignment(func(a wire.Assignment) bool { return len(a.Orders.Pinned) == 1 })
	assert.Contains(t, s.refusal("DELETE /api/v1/checkpoints/c1"), "pinned")
	assert.False(t, expect[client.Checkpoint](s.fixture, http.StatusOK, "DELETE /api/v1/checkpoints/c1/pin", "").Pinned)
	s.agent.awaitAssignment(func(a wire.Assignment) bool { return len(a.Orders.Pinned) == 0 })

	s.agent.Close()
	testkit.Await(t, "the node to go", func() bool { return len(get[client.NodePage](s.fixture, "/api/v1/nodes?state=ready").Items) == 0 })
	assert.Contains(t, s.refusal("PUT /api/v1/checkpoints/c1/pin"), "box is disconnected")
}

func TestABuiltInJobDeletesACheckpointBesideTraining(t *testing.T) {
	s := startSaver(t)
	s.spool(false, saved(1, job.CheckpointDurable))
	const path = "/api/v1/checkpoints/c1"
	remove := func(body string, exitCode int, outcome client.JobState) (wire.Assignment, client.Checkpoint) {
		id := expect[client.Job](s.fixture, http.StatusAccepted, "DELETE "+path, body).ID
		assert.Equal(t, id, expect[client.Job](s.fixture, http.StatusAccepted, "DELETE "+path, body).ID)
		assert.Equal(t, client.CheckpointStateDeleting, get[client.Checkpoint](s.fixture, path).State)
		assert.Contains(t, s.refusal("PUT "+path+"/pin"), "being deleted")
		a := s.agent.awaitAssignment(func(a wire.Assignment) bool { return a.Job == id })
		deleter := &saver{fixture: s.fixture, agent: s.agent, key: a.Key}
		deleter.report.Ranks = []job.Rank{{Role: a.Shares[0].Role, Exit: &job.Exit{Code: exitCode}}}
		deleter.reach(job.StageEnded)
		deleter.spool(true)
		s.awaitState(id, outcome)
		return a, get[client.Checkpoint](s.fixture, path)
	}
	_, c := remove("", 1, client.JobStateFailed)
	assert.Equal(t, client.CheckpointStateDurable, c.State)
	assert.Contains(t, *c.Error, "exited with code 1")

	a, c := remove(`{"base_env": {"KEY": "mine"}}`, 0, client.JobStateSucceeded)
	assert.Equal(t, []any{client.CheckpointStateDeleted, (*string)(nil)}, []any{c.State, c.Error})
	assert.Equal(t, []any{true, "here", "mine", []string{"rankyard", "checkpoints", "remove", "/ckpt/1", "c1"}},
		[]any{a.Spec.Builtin, a.Spec.Env["AWS_REGION"], a.Spec.BaseEnv["KEY"], a.Spec.Roles[0].Command})
	assert.Empty(t, job.GPUs(a.Shares...))
}

func TestAnAgentLearnsWhereAPathIs(t *testing.T) {
	s := startSaver(t)
	s.spool(false, saved(1, job.CheckpointDurable))
	asker, route := s.as(s.agent.credential), "/agent/v1/whereabouts?path=local:/ckpt/&job="+s.key.Job
	assert.Equal(t,
		wire.Whereabouts{Path: "local:/ckpt/", Keepers: []wire.Keeper{{Node: "box", Address: "box:9", Ticket: wire.Ticket([]byte("key"), "/ckpt"), Newest: "c1"}}},
		get[wire.Whereabouts](asker, route))
	expect[any](s.as(s.join("other")), http.StatusNotFound, "GET "+route, "")
	assert.NotContains(t, string(s.call("GET /api/v1/nodes", "").body), "files")
}
