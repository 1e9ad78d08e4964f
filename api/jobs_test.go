package api_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestProblemsNameTheField(t *testing.T) {
	f := serve(t)
	id, digest := f.submit("").ID, strings.Repeat("0", 64)
	const role = `"roles": {"r": {"command": "x"}}`
	for _, c := range []struct {
		status            int
		field, line, body string
	}{
		{400, "roles.r.nodes", "POST /api/v1/jobs", `{"roles": {"r": {"command": "x", "nodes": 0}}}`},
		{400, "max_restart", "POST /api/v1/jobs", `{"max_restart": 1, ` + role + `}`},
		{400, "priority", "POST /api/v1/jobs", `{"priority": "high", ` + role + `}`},
		{400, "builtin", "POST /api/v1/jobs", `{"builtin": true, ` + role + `}`},
		{400, "roles", "POST /api/v1/jobs", `{}`},
		{400, "roles", "POST /api/v1/jobs", `null`},
		{400, "bundle", "POST /api/v1/jobs", `{"bundle": "` + digest + `", ` + role + `}`},
		{400, "workdir", "POST /api/v1/jobs", `{"in_place": true, ` + role + `}`},
		{400, "", "POST /api/v1/jobs", `{"roles": `},
		{400, "", "POST /api/v1/jobs", ``},
		{413, "", "POST /api/v1/jobs", `"` + strings.Repeat("x", 1<<20) + `"`},
		{400, "limit", "GET /api/v1/jobs?limit=0", ""},
		{400, "limit", "GET /api/v1/jobs?limit=many", ""},
		{400, "state", "GET /api/v1/jobs?state=done", ""},
		{400, "status", "GET /api/v1/jobs?status=failed", ""},
		{400, "label", "GET /api/v1/jobs?label=team", ""},
		{400, "name", "GET /api/v1/jobs?name=%ff", ""},
		{400, "cursor", "GET /api/v1/jobs?cursor=nonsense", ""},
		{400, "id", "GET /api/v1/jobs/a%00", ""},
		{404, "id", "GET /api/v1/jobs/nothing", ""},
		{404, "id", "POST /api/v1/jobs/nothing/cancel", ""},
		{404, "id", "GET /api/v1/jobs/nothing/logs/stream", ""},
		{400, "rank", "GET /api/v1/jobs/" + id + "/logs?rank=-1", ""},
		{400, "cursor", "GET /api/v1/jobs/" + id + "/logs?cursor=x", ""},
		{404, "id", "POST /api/v1/jobs/nothing/save", ""},
		{404, "id", "POST /api/v1/jobs/nothing/stop", ""},
		{404, "id", "GET /api/v1/jobs/nothing/checkpoints", ""},
		{400, "cursor", "GET /api/v1/jobs/" + id + "/checkpoints?cursor=x", ""},
		{400, "cursor", "GET /api/v1/jobs/" + id + "/checkpoints?cursor=9223372036854775807_x", ""},
		{404, "id", "GET /api/v1/checkpoints/nothing", ""},
		{404, "id", "DELETE /api/v1/checkpoints/nothing", ""},
		{404, "id", "PUT /api/v1/checkpoints/nothing/pin", ""},
		{404, "job", "GET /api/v1/events?job=nothing", ""},
		{400, "role", "POST /api/v1/tokens", `{"name": "a", "role": "node"}`},
		{400, "name", "POST /api/v1/tokens", `{"role": "member"}`},
		{400, "expires", "POST /api/v1/tokens", `{"name": "a", "role": "member", "expires": 1}`},
		{400, "digest", "PUT /api/v1/bundles/" + digest, "other content"},
		{404, "digest", "GET /api/v1/bundles/" + digest, ""},
		{404, "", "GET /api/v2/jobs", ""},
		{405, "", "PATCH /api/v1/jobs", ""},
	} {
		p := expect[client.Problem](f, c.status, c.line, c.body)
		assert.Equal(t, c.field, *cmp.Or(p.Field, new("")), "%s: %s", c.line, p.Detail)
		assert.Equal(t, c.status, p.Status)
		assert.NotEmpty(t, p.Detail)
	}
	assert.Len(t, get[client.JobPage](f, "/api/v1/jobs").Items, 1)
}

func TestAnIdempotencyKeyMakesOneJob(t *testing.T) {
	f := serve(t)
	const body = `{"roles": {"r": {"command": "x"}}}`
	var racing sync.WaitGroup
	statuses := make([]int, 5)
	for i := range statuses {
		racing.Go(func() { statuses[i] = f.call("POST /api/v1/jobs", body, "Idempotency-Key", "k").StatusCode })
	}
	racing.Wait()
	assert.ElementsMatch(t, []int{201, 200, 200, 200, 200}, statuses)
	jobs := get[client.JobPage](f, "/api/v1/jobs").Items
	require.Len(t, jobs, 1)
	assert.Equal(t, jobs[0].ID, expect[client.Job](f, http.StatusOK, "POST /api/v1/jobs", body, "Idempotency-Key", "k").ID)

	other := strings.Replace(body, "x", "y", 1)
	assert.Equal(t, "Idempotency-Key", *expect[client.Problem](f, http.StatusConflict, "POST /api/v1/jobs", other, "Idempotency-Key", "k").Field)
	expect[any](f.as(f.newToken("ada", "member")), http.StatusCreated, "POST /api/v1/jobs", other, "Idempotency-Key", "k")
}

func TestListsArePagedAndFiltered(t *testing.T) {
	f := serve(t)
	for i := range 5 {
		f.submit(fmt.Sprintf(`"name": "n%d", "labels": {"even": %v, "sweep": 1}, `, i, i%2 == 0))
	}
	cancelled := f.as(f.newToken("ada", "member")).submit("").ID
	expect[any](f, http.StatusAccepted, "POST /api/v1/jobs/"+cancelled+"/cancel", "")
	assert.Equal(t, "cancelled by admin", f.awaitState(cancelled, client.JobStateCancelled).Reason)

	for query, want := range map[string]string{
		"limit=4":                                "fit n4 n3 n2 | n1 n0",
		"limit=3":                                "fit n4 n3 | n2 n1 n0",
		"limit=2&label=even=true&label=sweep=1":  "n4 n2 | n0",
		"label=even=true&label=even=false":       "",
		"name=n1":                                "n1",
		"owner=ada":                              "fit",
		"state=cancelled&state=failed":           "fit",
		"state=queued&label=even=false&limit=10": "n3 n1",
	} {
		var names []string
		for path := "/api/v1/jobs?" + query; path != ""; {
			page := get[client.JobPage](f, path)
			for _, j := range page.Items {
				names = append(names, j.Name)
			}
			if path = ""; page.NextCursor != nil {
				names, path = append(names, "|"), "/api/v1/jobs?"+query+"&cursor="+*page.NextCursor
			}
		}
		assert.Equal(t, want, strings.Join(names, " "), query)
	}
}

func TestEventsResumeFromTheLastID(t *testing.T) {
	f := serve(t)
	schema := definition.Components.Schemas["Event"].Value
	f.submit("")
	live := f.follow("/api/v1/events", schema)
	id := f.submit("").ID
	var event client.Event
	for live.next(&event) && *event.Job != id {
		assert.NotEqual(t, "job.submitted", event.Type, "a new stream starts now")
	}
	assert.Equal(t, "job.submitted", event.Type)
	assert.Equal(t, fmt.Sprint(event.ID), live.lastID)

	testkit.Await(t, "a reason", func() bool { return get[client.Job](f, "/api/v1/jobs/"+id).Reason != "" })
	expect[any](f, http.StatusAccepted, "POST /api/v1/jobs/"+id+"/cancel", "")
	resumed := f.follow("/api/v1/events?after=0&job="+id, schema, "Last-Event-ID", live.lastID)
	for _, want := range []string{"job.queued", "job.cancelling", "job.cancelled"} {
		resumed.next(&event)
		assert.Equal(t, want, event.Type)
	}
}

func TestAJobFromSubmissionToFailure(t *testing.T) {
	f := serve(t)
	a := f.connect()
	id := f.submit(`"base_env": {"PASSWORD": "hunter2"}, `).ID
	key := a.await(wire.Prepare)
	assert.NotContains(t, string(f.call("GET /api/v1/jobs/"+id, "").body), "hunter2")
	a.report(key, job.Report{Sequence: 1, Stage: job.StagePrepared})
	a.await(wire.Run)
	ranks := []job.Rank{{Role: "r", Rank: 0, PID: 10}, {Role: "r", Rank: 1, PID: 11}}
	a.report(key, job.Report{Sequence: 2, Stage: job.StageStarted, Ranks: ranks})
	assert.Equal(t, client.Rank{Role: "r", Rank: 1, LocalRank: 1, Node: "box", State: client.RankStateRunning, GPUs: []string{"1"}, PID: new(11)},
		f.awaitState(id, client.JobStateRunning).Attempts[0].Ranks[1])
	box := get[client.NodePage](f, "/api/v1/nodes").Items[0]
	assert.Equal(t, []any{0, []string{id}}, []any{box.FreeSlots, box.Jobs})
	assert.Empty(t, get[client.NodePage](f, "/api/v1/nodes?state=lost").Items)
	metrics := string(f.call("GET /metrics", "").body)
	for _, want := range []string{`rankyard_jobs{state="running"} 1`, `rankyard_slots{state="used"} 2`, `route="/api/v1/jobs/{id}"`} {
		assert.Contains(t, metrics, want)
	}

	logs := "/api/v1/jobs/" + id + "/logs"
	schema := openapi3.NewArraySchema().WithItems(definition.Components.Schemas["LogLine"].Value)
	texts := func(lines []client.LogLine) (all string) {
		for _, line := range lines {
			all += line.Text
		}
		return all
	}
	send := func(from int64, last bool, text string) {
		batch := wire.Logs{Key: key, From: from, To: from + int64(len(text)), Last: last}
		for i, letter := range text {
			batch.Lines = append(batch.Lines, job.LogLine{Role: "r", Rank: i % 2, Stream: job.Stdout, At: time.Now(), Text: string(letter)})
		}
		require.NoError(t, a.Send(wire.FromAgent{Logs: &batch}))
	}
	var lines []client.LogLine
	live := f.follow(logs+"/stream", schema)
	send(0, false, "abcd")
	live.next(&lines)
	assert.Equal(t, "abcd", texts(lines))

	ranks[0].Exit = &job.Exit{Code: -15, Signal: "SIGTERM", Stopped: true}
	ranks[1].Exit = &job.Exit{Code: 1, Exception: "ValueError: no", Traceback: "Traceback…"}
	a.report(key, job.Report{Sequence: 3, Stage: job.StageEnded, Ranks: ranks})
	send(4, true, "ef")
	failure := f.awaitState(id, client.JobStateFailed).Attempts[0].Failure
	assert.Equal(t, []any{client.FailureKindExit, 1, "box", "ValueError: no", "Traceback…"},
		[]any{failure.Kind, *failure.Rank, failure.Node, failure.Message, *failure.Traceback})

	resumed := f.follow(logs+"/stream?tail=100", schema, "Last-Event-ID", live.lastID)
	resumed.next(&lines)
	assert.Equal(t, "ef", texts(lines))
	assert.False(t, resumed.next(&lines))
	for query, want := range map[string]string{"": "abcdef", "?rank=1": "bdf", "?rank=0&tail=2": "ce", "?attempt=1": "", "?role=x": "", "?limit=2&cursor=3": "de"} {
		page := get[client.LogPage](f, logs+query)
		assert.Equal(t, want, texts(page.Items), query)
		assert.Equal(t, want == "de", page.NextCursor != nil, query)
	}
}

func TestBundles(t *testing.T) {
	f := serve(t)
	content := strings.Repeat("0123456789", 250_000)
	path := fmt.Sprintf("/v1/bundles/%x", sha256.Sum256([]byte(content)))
	for range 2 {
		expect[any](f, http.StatusOK, "PUT /api"+path, content, "Content-Type", "application/octet-stream")
	}
	assert.EqualValues(t, len(content), get[client.Bundle](f, "/api"+path).Bytes)

	box := f.connect()
	expect[any](f.as(box.credential), http.StatusForbidden, "GET /agent"+path, "")
	f.submit(fmt.Sprintf(`"bundle": "%x", `, sha256.Sum256([]byte(content))))
	box.await(wire.Prepare)
	assert.Equal(t, content, string(f.as(box.credential).call("GET /agent"+path, "").body))
	expect[any](f.as(f.join("other")), http.StatusForbidden, "GET /agent"+path, "")
}
