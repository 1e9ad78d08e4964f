package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

// startPair returns the two nodes of a running job.
func startPair(t *testing.T) (a, b *saver) {
	f := serve(t)
	a, b = &saver{fixture: f, agent: f.connectAs("a")}, &saver{fixture: f, agent: f.connectAs("b")}
	id := expect[client.Job](f, http.StatusCreated, "POST /api/v1/jobs", `{"roles": {"r": {"nodes": 2, "command": "python fit.py"}}}`).ID
	for _, s := range []*saver{a, b} {
		s.path, s.key = "/api/v1/jobs/"+id, s.agent.await(wire.Prepare)
		s.reach(job.StagePrepared)
	}
	for rank, s := range []*saver{a, b} {
		s.agent.await(wire.Run)
		s.report.Ranks = []job.Rank{{Role: "r", Rank: rank}}
		s.reach(job.StageStarted)
	}
	f.awaitState(id, client.JobStateRunning)
	return a, b
}

func shard(id int64, name string, firstRow int64) job.TensorShard {
	return job.TensorShard{ID: id, Name: name, Type: "int8", Shape: []int64{10, 2}, FirstRow: firstRow, Rows: 5, Bytes: 10, ReadBytes: 3}
}

func freed(record job.TensorShard) job.TensorShard {
	record.Freed = true
	return record
}

func (s *saver) hold(records ...job.TensorShard) { s.send(wire.Logs{Tensors: records}) }

// tensors lists them a page of one at a time.
func (s *saver) tensors() (tensors []string) {
	for cursor := new(""); cursor != nil; {
		page := get[client.TensorPage](s.fixture, s.path+"/tensors?limit=1"+*cursor)
		for _, tensor := range page.Items {
			line := fmt.Sprint(tensor.Name, " ", tensor.Bytes, " ", tensor.ReadBytes)
			for _, shard := range tensor.Shards {
				line += fmt.Sprintf(" %s=%d:%d", shard.Node, shard.Start, shard.Stop)
			}
			tensors = append(tensors, line)
		}
		if cursor = nil; page.NextCursor != nil {
			cursor = new("&cursor=" + *page.NextCursor)
		}
	}
	return tensors
}

func (f fixture) count(table string) (rows int) {
	conn := storetest.Connect(f.t, f.databaseURL)
	defer conn.Close(f.t.Context())
	require.NoError(f.t, conn.QueryRow(f.t.Context(), "SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

func TestOnlyLiveTensorsAreKept(t *testing.T) {
	a, b := startPair(t)
	assert.Empty(t, a.tensors())
	busy := shard(0, "words", 5)
	busy.ReadBytes = 100
	a.hold(shard(0, "words", 5), shard(1, "scratch", 0), busy)
	b.hold(shard(0, "words", 0), shard(1, "scratch", 5))
	assert.Equal(t, []string{"words 20 103 b=0:5 a=5:10", "scratch 20 6 a=0:5 b=5:10"}, a.tensors())

	a.hold(freed(shard(1, "scratch", 0)), shard(2, "scratch", 0), freed(shard(2, "scratch", 0)), shard(3, "scratch", 0))
	assert.Equal(t, []string{"scratch 10 3 a=0:5"}, a.tensors()[1:], "b lags")
	a.hold(freed(shard(3, "scratch", 0)))
	b.hold(freed(shard(1, "scratch", 5)))
	assert.Equal(t, 2, a.count("tensor_shards"))

	a.report.Ranks[0].Exit = &job.Exit{Code: 1}
	a.reach(job.StageEnded)
	b.agent.await(wire.Stop)
	assert.Empty(t, a.tensors())
	b.reach(job.StageEnded)
	a.spool(true)
	b.spool(true)
	a.awaitState(a.key.Job, client.JobStateFailed)
	assert.Zero(t, a.count("tensor_shards"))
	assert.Contains(t, a.refusal("GET "+a.path+"/tensors/words/rows"), "ended as failed")
	expect[any](a.fixture, http.StatusBadRequest, "GET "+a.path+"/tensors?cursor=x", "")
	expect[any](a.fixture, http.StatusNotFound, "GET /api/v1/jobs/none/tensors", "")
}

func TestOddTensorsDoNotHoldUpTheLog(t *testing.T) {
	s := startSaver(t)
	s.hold(job.TensorShard{Name: strings.Repeat("é\x00", 5000), Type: "\x00", At: time.Now().In(time.FixedZone("", 23*3600))})
	assert.Len(t, s.tensors(), 1)
}

// answer replies to questions for rows until the agent is closed.
func (a agent) answer(reply func(job.RowQuery) (job.TensorRows, *wire.Fault)) {
	go func() {
		for message, err := a.Receive(); err == nil; message, err = a.Receive() {
			if question := message.Question; question != nil {
				var query job.RowQuery
				_ = json.Unmarshal(question.Payload, &query)
				rows, fault := reply(query)
				payload, _ := json.Marshal(rows)
				_ = a.Send(wire.FromAgent{Answer: &wire.Answer{ID: question.ID, Payload: payload, Fault: fault}})
			}
		}
	}()
}

var twoRows = job.TensorRows{Type: "int8", Shape: []int64{2, 2}, Data: []byte{1, 2, 3, 0xff}}

func TestRowsAreReadThroughAnyReplica(t *testing.T) {
	s := startSaver(t)
	other, queries := s.replica(), make(chan job.RowQuery, 1)
	largest := job.TensorRows{Type: "uint8", Shape: []int64{job.MaxRowQueryBytes}, Data: bytes.Repeat([]byte{7}, job.MaxRowQueryBytes)}
	s.agent.answer(func(query job.RowQuery) (job.TensorRows, *wire.Fault) {
		if queries <- query; query.Name == "largest" {
			return largest, nil
		}
		return twoRows, nil
	})
	for _, name := range []string{"words", "a/b c", "100%", "%2F/é?", "words.exp_avg~8"} {
		rows := other.call("GET "+s.path+"/tensors/"+url.PathEscape(name)+"/rows?ids=5,1", "")
		require.JSONEq(t, fmt.Sprintf(`{"name": %q, "type": "int8", "shape": [2, 2], "values": [[1, 2], [3, -1]]}`, name), string(rows.body))
		assert.Equal(t, job.RowQuery{Name: name, IDs: []int64{5, 1}}, <-queries)
	}
	file := other.call("GET "+s.path+"/tensors/largest/rows?format=npy&start=3&stop=9999999", "").body
	require.True(t, bytes.HasPrefix(file, []byte("\x93NUMPY")) && bytes.HasSuffix(file, largest.Data))
	assert.Equal(t, job.RowQuery{Name: "largest", Start: 3, Stop: new(int64(9999999))}, <-queries)
	assert.Zero(t, s.count("questions"))
}

func TestRowsThatCannotBeRead(t *testing.T) {
	s := startSaver(t)
	s.agent.answer(func(query job.RowQuery) (job.TensorRows, *wire.Fault) {
		switch query.Name {
		case "brain":
			return job.TensorRows{Type: "bfloat16", Shape: []int64{1}, Data: []byte{0, 0}}, nil
		case "hollow":
			return job.TensorRows{Type: "int8", Shape: []int64{1 << 40, 0}}, nil
		}
		return job.TensorRows{}, wire.Faultf(wire.FaultKind(query.Name), "as the runner says")
	})
	for query, field := range map[string]string{
		"ids=": "ids", "ids=1,x": "ids", "ids=-1": "ids", "ids=1&stop=2": "ids", "ids=0" + strings.Repeat(",0", 10000): "ids",
		"start=-1": "start", "start=2&stop=1": "stop", "format=csv": "format", "format=npy": "format",
	} {
		assert.Equal(t, &field, expect[client.Problem](s.fixture, http.StatusBadRequest, "GET "+s.path+"/tensors/brain/rows?"+query, "").Field)
	}
	expect[any](s.fixture, http.StatusBadRequest, "GET "+s.path+"/tensors/hollow/rows", "")
	for kind, status := range map[wire.FaultKind]int{wire.FaultInvalid: 400, wire.FaultNotFound: 404, wire.FaultFailed: 503, wire.FaultAway: 503} {
		assert.Contains(t, expect[client.Problem](s.fixture, status, "GET "+s.path+"/tensors/"+string(kind)+"/rows", "").Detail, "as the runner says")
	}
	expect[any](s.fixture, http.StatusNotFound, "GET /api/v1/jobs/none/tensors/words/rows", "")
	assert.Contains(t, s.refusal("GET /api/v1/jobs/"+s.submit("").ID+"/tensors/words/rows"), "no running attempt")
}

func TestAnotherNodeIsAskedWhenAnAgentLeaves(t *testing.T) {
	a, b := startPair(t)
	answers := make(chan bool, 3)
	answers <- false
	answers <- true
	answers <- false
	for _, s := range []*saver{a, b} {
		s.agent.answer(func(job.RowQuery) (job.TensorRows, *wire.Fault) {
			if !<-answers {
				s.agent.Close()
			}
			return twoRows, nil
		})
	}
	assert.Len(t, get[client.TensorRows](a.fixture, a.path+"/tensors/words/rows").Values, 2)
	refusal := expect[client.Problem](a.fixture, http.StatusServiceUnavailable, "GET "+a.path+"/tensors/words/rows", "").Detail
	assert.Contains(t, refusal, "a: its agent is not connected")
	assert.Contains(t, refusal, "b: its agent is not connected")
	assert.Zero(t, a.count("questions"))
}

func TestAnUnansweredQuestionLeavesNothing(t *testing.T) {
	s := startSaver(t)
	database, err := store.Open(t.Context(), s.databaseURL)
	require.NoError(t, err)
	defer database.Close()
	_, err = database.Ask(t.Context(), "box", wire.Question{Key: s.key, Timeout: 20 * time.Millisecond})
	assert.ErrorContains(t, err, "did not answer within 30ms")

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() { _, _ = database.Ask(ctx, "box", wire.Question{Key: s.key, Timeout: time.Hour}) }()
	testkit.Await(t, "the question", func() bool { return s.count("questions") == 1 })
	giveUp()
	testkit.Await(t, "its withdrawal", func() bool { return s.count("questions") == 0 })
}

func TestTheLeaderDropsADeadReplicasQuestions(t *testing.T) {
	f := fixture{t: t, databaseURL: storetest.URL(t)}
	_, err := storetest.Connect(t, f.databaseURL).Exec(t.Context(), `
		INSERT INTO questions (id, connection, expires_at) VALUES ('old', '', now()), ('new', '', now() + interval '1 hour')`)
	require.NoError(t, err)
	f.replica()
	testkit.Await(t, "the sweep", func() bool { return f.count("questions") == 1 })
}
