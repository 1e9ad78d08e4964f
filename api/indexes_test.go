package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store/storetest"
)

// version is a record of one that the saver's attempt builds.
func (s *saver) version(number int64, state job.IndexState) job.IndexVersion {
	v := job.IndexVersion{
		Job: s.key.Job, Index: "passages", Attempt: s.key.Attempt, Number: number, State: state,
		BuiltAtStep: 10 * number, Weights: "abc", Dim: 2, Type: "float32", Metric: "ip", StartedAt: time.Unix(1e9+number, 0),
	}
	if state != job.IndexBuilding {
		v.ID, v.Folder, v.Path, v.Nodes = fmt.Sprint("v", v.Attempt, "-", number), "/ckpt/index", fmt.Sprint("/ckpt/index/", number), []string{"box"}
		v.Vectors, v.Bytes, v.BuildTime = 5, 80, time.Second
	}
	return v
}

func adopted(v job.IndexVersion, step int64, waited time.Duration) job.IndexVersion {
	v.AdoptedAtStep, v.Waited = &step, waited
	return v
}

func (s *saver) build(records ...job.IndexVersion) { s.send(wire.Logs{Indexes: records}) }

// versions lists them a page of two at a time.
func (s *saver) versions(query string) (versions []string) {
	for cursor := new(""); cursor != nil; {
		page := get[client.IndexVersionPage](s.fixture, s.path+"/indexes?limit=2"+query+*cursor)
		for _, v := range page.Items {
			versions = append(versions, v.Name()+" "+string(v.State))
		}
		if cursor = nil; page.NextCursor != nil {
			cursor = new("&cursor=" + *page.NextCursor)
		}
	}
	return versions
}

func (s *saver) versionPath(name string) string { return s.path + "/indexes/passages/versions/" + name }

// runNext starts an attempt of a job that has been submitted to the one node.
func runNext(f fixture, a agent, key wire.Key) *saver {
	s := &saver{fixture: f, agent: a, key: key, path: "/api/v1/jobs/" + key.Job}
	a.awaitAssignment(func(a wire.Assignment) bool { return a.Key == key })
	s.reach(job.StagePrepared)
	a.awaitAssignment(func(a wire.Assignment) bool { return a.Key == key && a.Goal == wire.Run })
	s.report.Ranks = []job.Rank{{Role: "r", Rank: 0}, {Role: "r", Rank: 1}}
	s.reach(job.StageStarted)
	f.awaitState(key.Job, client.JobStateRunning)
	return s
}

func (s *saver) exit(code int) {
	for i := range s.report.Ranks {
		s.report.Ranks[i].Exit = &job.Exit{Code: code}
	}
	s.reach(job.StageEnded)
}

func TestIndexVersionsAreListed(t *testing.T) {
	s := startSaver(t)
	assert.Empty(t, get[client.Job](s.fixture, s.path).Indexes)
	s.build(s.version(1, job.IndexBuilding))
	assert.Equal(t, []client.Index{{Name: "passages"}}, get[client.Job](s.fixture, s.path).Indexes)
	s.build(adopted(s.version(1, job.IndexServing), 0, time.Second), s.version(1, job.IndexStored), s.version(2, job.IndexStored),
		adopted(s.version(3, job.IndexServing), 35, time.Second/2), s.version(4, job.IndexReady), s.version(5, job.IndexBuilding),
		job.IndexVersion{ID: "v0-1", State: job.IndexDeleted}, job.IndexVersion{ID: "v0-2", State: job.IndexDamaged, Error: "a bad checksum"})
	assert.Equal(t, []string{"0.5 building", "0.4 ready", "0.3 serving", "0.2 damaged"}, s.versions(""))
	assert.Equal(t, "0.1 deleted", s.versions("&deleted=true")[4])
	assert.Equal(t, "a bad checksum", *get[client.IndexVersion](s.fixture, s.versionPath("2")).Error)
	assert.Equal(t, "0.4", get[client.IndexVersion](s.fixture, s.versionPath("latest")).Name())

	j := get[client.Job](s.fixture, s.path)
	assert.Equal(t, []client.Index{{Name: "passages", Waits: 2, WaitedSeconds: 1.5, Version: &client.IndexVersion{
		Job: j.ID, Index: "passages", Number: 3, State: client.IndexVersionStateServing, BuiltAtStep: 30, Weights: "abc", Dim: 2,
		Type: "float32", Metric: "ip", Vectors: 5, Bytes: 80, StartedAt: time.Unix(1e9+3, 0).UTC(), BuildSeconds: new(1.0),
		AdoptedAtStep: new(int64(35)), WaitedSeconds: 0.5, ID: "v0-3", Folder: "/ckpt/index", Path: "/ckpt/index/3", Nodes: []string{"box"},
	}}}, j.Indexes)

	s.exit(0)
	s.spool(true)
	assert.Equal(t, "0.3", s.awaitState(j.ID, client.JobStateSucceeded).Indexes[0].Version.Name())
	assert.Equal(t, []string{"0.5 abandoned", "0.4 stored", "0.3 stored", "0.2 damaged"}, s.versions(""))
	for _, path := range []string{s.versionPath("x"), s.versionPath("-1"), s.versionPath("0.1.2"), s.path + "/indexes?cursor=x"} {
		expect[any](s.fixture, http.StatusBadRequest, "GET "+path, "")
	}
	for _, path := range []string{s.versionPath("9"), s.versionPath("1.3"), s.path + "/indexes/none/versions/latest", "/api/v1/jobs/none/indexes"} {
		expect[any](s.fixture, http.StatusNotFound, "GET "+path, "")
	}
}

func TestIndexVersionsAreNotCheckpoints(t *testing.T) {
	s := startSaver(t)
	v := s.version(2, job.IndexServing)
	v.ID = "v2"
	s.send(wire.Logs{
		Checkpoints: []job.Checkpoint{saved(1, job.CheckpointDurable)}, Indexes: []job.IndexVersion{v}, Folders: []job.Folder{{Path: v.Folder, Nodes: v.Nodes}},
	})
	assert.Equal(t, "c1", get[client.Job](s.fixture, s.path).LatestCheckpoint.ID)
	assert.Len(t, get[client.CheckpointPage](s.fixture, s.path+"/checkpoints?deleted=true").Items, 1)
	for _, line := range []string{"GET /api/v1/checkpoints/v2", "DELETE /api/v1/checkpoints/v2", "PUT /api/v1/checkpoints/v2/pin"} {
		expect[any](s.fixture, http.StatusNotFound, line, "")
	}
	asker := s.as(s.agent.credential)
	for path, newest := range map[string]string{"/ckpt": "c1", "/ckpt/index": "v2"} {
		assert.Equal(t, newest, get[wire.Whereabouts](asker, "/agent/v1/whereabouts?job="+s.key.Job+"&path="+path).Keepers[0].Newest)
	}
}

func TestIndexVersionsAcrossAttempts(t *testing.T) {
	f := serve(t)
	agent, id := f.connect(), f.submit(`"max_restarts": 1, `).ID
	first := runNext(f, agent, wire.Key{Job: id})
	first.build(first.version(1, job.IndexReady), first.version(2, job.IndexBuilding))
	first.exit(1)
	second := runNext(f, agent, wire.Key{Job: id, Attempt: 1})
	resumed := first.version(1, job.IndexServing)
	resumed.BuildTime, resumed.Nodes = 0, nil
	second.build(resumed, second.version(2, job.IndexBuilding))
	kept := get[client.IndexVersion](f, second.versionPath("1"))
	assert.Equal(t, []any{new(1.0), []string{"box"}}, []any{kept.BuildSeconds, kept.Nodes})
	first.build(adopted(first.version(1, job.IndexStored), 12, time.Second)) // late
	assert.Equal(t, []string{"1.2 building", "0.2 abandoned", "0.1 serving"}, second.versions(""))
	for name, want := range map[string]string{"2": "1.2", "0.2": "0.2", "1": "0.1", "latest": "0.1"} {
		assert.Equal(t, want, get[client.IndexVersion](f, second.versionPath(name)).Name())
	}
	assert.EqualValues(t, 12, *get[client.Job](f, second.path).Indexes[0].Version.AdoptedAtStep)
	assert.Contains(t, second.refusal("DELETE "+second.versionPath("1")), "in use by job "+id)
}

func TestALateBuilderStillSaysWhichNodesHaveAVersion(t *testing.T) {
	f := serve(t)
	agent, id := f.connect(), f.submit(`"max_restarts": 1, `).ID
	first := runNext(f, agent, wire.Key{Job: id})
	first.exit(1)
	second := runNext(f, agent, wire.Key{Job: id, Attempt: 1})
	built, resumed := first.version(1, job.IndexReady), first.version(1, job.IndexServing)
	resumed.Nodes = nil
	second.build(resumed)
	first.send(wire.Logs{Indexes: []job.IndexVersion{built}, Folders: []job.Folder{{Path: built.Folder, Nodes: built.Nodes}}})
	whereabouts := get[wire.Whereabouts](f.as(agent.credential), "/agent/v1/whereabouts?job="+id+"&path="+built.Folder)
	assert.Equal(t, built.ID, whereabouts.Keepers[0].Newest)
}

func TestAnIndexVersionIsPinnedAndDeleted(t *testing.T) {
	s := startSaver(t)
	s.build(s.version(1, job.IndexStored), s.version(2, job.IndexReady), s.version(3, job.IndexBuilding))
	path := s.versionPath("1")
	assert.Contains(t, s.refusal("PUT "+s.versionPath("3/pin")), "it is building")
	assert.Contains(t, s.refusal("DELETE "+s.versionPath("3")), "it is building")
	assert.Contains(t, s.refusal("DELETE "+s.versionPath("2")), "in use")
	assert.True(t, expect[client.IndexVersion](s.fixture, http.StatusOK, "PUT "+path+"/pin", "").Pinned)
	s.agent.awaitAssignment(func(a wire.Assignment) bool { return slices.Equal(a.Orders.Pinned, []string{"v0-1"}) })
	s.build(s.version(1, job.IndexStored))
	assert.Contains(t, s.refusal("DELETE "+path), "this version is pinned")
	assert.False(t, expect[client.IndexVersion](s.fixture, http.StatusOK, "DELETE "+path+"/pin", "").Pinned)

	id := expect[client.Job](s.fixture, http.StatusAccepted, "DELETE "+path, "").ID
	assert.Equal(t, client.IndexVersionStateDeleting, get[client.IndexVersion](s.fixture, path).State)
	a := s.agent.awaitAssignment(func(a wire.Assignment) bool { return a.Job == id })
	assert.Equal(t, []any{"delete-index-version", "here", []string{"rankyard", "checkpoints", "remove", "/ckpt/index/1", "v0-1"}},
		[]any{a.Spec.Name, a.Spec.Env["AWS_REGION"], a.Spec.Roles[0].Command})
	deleter := &saver{fixture: s.fixture, agent: s.agent, key: a.Key, report: job.Report{Ranks: []job.Rank{{Role: a.Shares[0].Role}}}}
	deleter.exit(0)
	deleter.spool(true)
	s.awaitState(id, client.JobStateSucceeded)
	assert.Equal(t, []string{"0.3 building", "0.2 ready"}, s.versions(""))
}

func TestTheMeshsFirstNodeIsToldOfPinsThoughItLeadsNoRole(t *testing.T) {
	a, _ := startPair(t)
	_, err := storetest.Connect(t, a.databaseURL).Exec(t.Context(), `
		UPDATE placements SET shares = jsonb_set(shares::jsonb, '{0,node_rank}', to_jsonb((node = 'a')::int))`)
	require.NoError(t, err)
	a.build(a.version(1, job.IndexStored))
	expect[any](a.fixture, http.StatusOK, "PUT "+a.versionPath("1/pin"), "")
	assignment := a.agent.awaitAssignment(func(a wire.Assignment) bool { return len(a.Orders.Pinned) == 1 })
	assert.Equal(t, []any{"a", 1}, []any{assignment.Node, assignment.Shares[0].NodeRank})
}

func TestAnotherJobsVersionIsInUseWhileItsAttemptRuns(t *testing.T) {
	builder := startSaver(t)
	v := builder.version(1, job.IndexServing)
	builder.build(v)
	builder.exit(0)
	builder.spool(true)
	user := runNext(builder.fixture, builder.agent, wire.Key{Job: builder.submit("").ID})
	v.Path, v.Nodes = "/a/copy", nil
	user.build(v)
	assert.Equal(t, []string{"0.1 stored", "0.1 serving"}, append(builder.versions(""), user.versions("")...))
	assert.Equal(t, "/ckpt/index/1", get[client.IndexVersion](builder.fixture, builder.versionPath("1")).Path)
	assert.Contains(t, builder.refusal("DELETE "+builder.versionPath("1")), "in use by job "+user.key.Job)
	assert.Contains(t, user.refusal("DELETE "+user.versionPath("1")), "through job "+builder.key.Job)
	user.exit(0)
	user.spool(true)
	user.awaitState(user.key.Job, client.JobStateSucceeded)
	expect[any](builder.fixture, http.StatusAccepted, "DELETE "+builder.versionPath("1"), "")
}

func TestOddIndexVersionsDoNotHoldUpTheLog(t *testing.T) {
	s := startSaver(t)
	odd := strings.Repeat("é\x00", 5000)
	s.build(job.IndexVersion{State: "unheard of"}, job.IndexVersion{State: job.IndexDeleted}, job.IndexVersion{
		Job: odd, Index: odd, Attempt: -1 << 40, State: job.IndexReady, Weights: odd, ID: odd, Path: odd, Nodes: []string{odd}, Error: odd,
	})
	assert.Len(t, s.versions(""), 1)
	assert.Len(t, get[client.Job](s.fixture, s.path).Indexes, 1)
}

func TestAnIndexIsSearched(t *testing.T) {
	s := startSaver(t)
	queries := make(chan job.IndexQuery, 1)
	go func() {
		for message, err := s.agent.Receive(); err == nil; message, err = s.agent.Receive() {
			if question := message.Question; question != nil && question.Kind == wire.AskSearch {
				var query job.IndexQuery
				_ = json.Unmarshal(question.Payload, &query)
				queries <- query
				payload, _ := json.Marshal(job.IndexHits{Number: 3, BuiltAtStep: 30, IDs: [][]int64{{7}, nil}, Scores: [][]job.Number{{0.5}, nil}})
				_ = s.agent.Send(wire.FromAgent{Answer: &wire.Answer{ID: question.ID, Payload: payload}})
			}
		}
	}()
	line := "POST " + s.path + "/indexes/passages/search"
	require.JSONEq(t, `{"attempt": 0, "number": 3, "built_at_step": 30, "ids": [[7], []], "scores": [[0.5], []]}`,
		string(s.call(line, `{"queries": [[1, 0.25], [0, 1]]}`).body))
	assert.Equal(t, job.IndexQuery{Index: "passages", Queries: [][]float32{{1, 0.25}, {0, 1}}, K: 10}, <-queries)
	for _, body := range []string{`{}`, `{"queries": [1]}`, `{"queries": [[1e39]]}`, `{"queries": [[1]], "k": 0}`, `{"queries": [[1], [2]], "k": 50001}`} {
		expect[any](s.fixture, http.StatusBadRequest, line, body)
	}
	expect[any](s.fixture, http.StatusConflict, "POST /api/v1/jobs/"+s.submit("").ID+"/indexes/passages/search", `{"queries": []}`)
}
