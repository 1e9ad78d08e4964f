package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
)

func TestJobsAreSearched(t *testing.T) {
	f := serve(t)
	id := f.submit(`"name": "Big_Model", "labels": {"team": "vision"},`).ID
	f.submit(`"name": "big-model 100%",`)
	for search, want := range map[string]int{"G_m": 1, "BIG": 2, "%25": 1, "team=vis": 1, id[2:]: 1, "%5C": 0} {
		assert.Len(t, get[client.JobPage](f, "/api/v1/jobs?search="+search).Items, want, search)
	}
}

func TestALogIsSearchedPagedBackAndDownloaded(t *testing.T) {
	f := serve(t)
	a := f.connect()
	path := "/api/v1/jobs/" + f.submit("").ID + "/logs"
	batch := wire.Logs{Key: a.await(wire.Prepare)}
	for _, text := range []string{"Loss 1", "50% done", "\x1b[31mloss\x1b[0m é\a", "end"} {
		batch.Lines = append(batch.Lines, job.LogLine{Role: "r", Stream: job.Stdout, At: time.Unix(0, 0), Text: text})
	}
	a.store(batch)
	for query, want := range map[string][]int64{
		"search=LOSS": {1, 3}, "search=%25": {2}, "search=%C3%A9": {3}, "search=loss&tail=1": {3}, "search=_": nil,
		"search=loss+%C3%A9": {3}, "search=31m": nil, "search=loss+-1": nil,
		"before=4&limit=2": {2, 3}, "before=3&search=loss": {1}, "before=1": nil,
	} {
		var ids []int64
		for _, line := range get[client.LogPage](f, path+"?"+query).Items {
			ids = append(ids, line.ID)
		}
		assert.Equal(t, want, ids, query)
	}
	expect[client.Problem](f, http.StatusBadRequest, "GET "+path+"?before=3&tail=1", "")
	const prefix = "1970-01-01T00:00:00.000Z 0 r/0 "
	assert.Equal(t, prefix+"Loss 1\n"+prefix+"loss é\uFFFD\n", string(f.call("GET "+path+"/text?search=loss", "").body))
	expect[client.Problem](f, http.StatusNotFound, "GET /api/v1/jobs/nobody/logs/text", "")
}

func TestAJobFileIsReadOrItsLineNamed(t *testing.T) {
	f := serve(t)
	read := f.call("POST /api/v1/job-files", `{"text": "roles:\n  z: {command: ls}\n  a: {command: ls}"}`)
	assert.Less(t, strings.Index(string(read.body), `"z"`), strings.Index(string(read.body), `"a"`))
	expect[client.Job](f, http.StatusCreated, "POST /api/v1/jobs", string(read.body))
	problem := expect[client.Problem](f, http.StatusBadRequest, "POST /api/v1/job-files", `{"text": "roles:\n  a:\n    nodes: 0\n    command: ls"}`)
	assert.Equal(t, []any{"roles.a.nodes", 3}, []any{*problem.Field, *problem.Line})
}
