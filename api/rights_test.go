package api_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
)

// Written out apart from openapi.yaml, so that a new route, or a slip there, fails a test.
var opensTo = map[string]string{
	"anyone": `overviewPage jobsPage jobPage jobTabPage submitPage comparePage referencePage nodesPage asset getHealth getDefinition followSignInLink`,
	"viewer member admin": `listJobs getJob listStalls listTraffic getStacks getFolder listCheckpoints getCheckpoint listShuffles listTensors
		listIndexVersions getIndexVersion listLogs followLogs downloadLogs listMetricPoints downloadMetrics listMetricNames getCurve
		followEvents listNodes getNode getCluster getMetrics getSession createSession deleteSession createSignInLink`,
	"member admin": `submitJob readJobFile cancelJob resumeJob rerunJob saveJob stopJob exec listFiles readFile digestFile deleteFolder
		deleteCheckpoint pinCheckpoint unpinCheckpoint listSavedFiles readSavedFile readTensorRows
		deleteIndexVersion pinIndexVersion unpinIndexVersion searchIndex getBundle putBundle`,
	"admin": `cordonNode drainNode uncordonNode removeNode listTokens createToken revokeToken listAudit`,
	"join":  `joinNode downloadProgram`,
	"node":  `connectAgent acceptTunnel downloadBundle locatePath drainOwnNode handOverOwnNode leaveCluster`,
}

func TestEveryRouteWithNoTokenAndWithEachRole(t *testing.T) {
	f := serve(t)
	tokens := map[string]string{"none": "", "guessed": "ry_GUESSED"}
	for _, role := range []string{"viewer", "member", "admin", "join"} {
		tokens[role] = f.newToken("a-"+role, role)
	}
	eachOperation(func(method, path string, operation *openapi3.Operation) {
		var allowed []string
		for roles, operations := range opensTo {
			if slices.Contains(strings.Fields(operations), operation.OperationID) {
				allowed = strings.Fields(roles)
			}
		}
		if !assert.NotEmpty(t, allowed, "say who may call %s", operation.OperationID) {
			return
		}
		tokens["node"] = f.join(operation.OperationID) // one of them leaves
		// The unknown parameter stops a request right after the check of its caller.
		line := method + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x") + "?stop=here"
		for role, token := range tokens {
			switch status := f.as(token).call(line, "").StatusCode; {
			case allowed[0] == "anyone" || slices.Contains(allowed, role):
				assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, status, "%s: %s", role, line)
				assert.Less(t, status, http.StatusInternalServerError, "%s: %s", role, line)
			case role == "none" || role == "guessed":
				assert.Equal(t, http.StatusUnauthorized, status, "%s: %s", role, line)
			default:
				assert.Equal(t, http.StatusForbidden, status, "%s: %s", role, line)
			}
		}
	})
}

func TestAMemberControlsOnlyTheirOwnJobs(t *testing.T) {
	s := startSaver(t)
	s.spool(false, saved(1, job.CheckpointDurable))
	eve := s.as(s.newToken("eve", "member"))
	for _, line := range []string{
		"POST JOB/cancel", "POST JOB/save", "POST JOB/stop", "POST JOB/rerun", "POST JOB/resume", "GET JOB/exec",
		"GET JOB/folder/box", "DELETE JOB/folder/box", "GET JOB/folder/box/content?path=a", "GET JOB/folder/box/digest?path=a&offset=0&length=1",
		"PUT /api/v1/checkpoints/c1/pin", "DELETE /api/v1/checkpoints/c1/pin", "DELETE /api/v1/checkpoints/c1",
	} {
		body := ""
		if strings.HasPrefix(line, "POST JOB/re") {
			body = "{}"
		}
		assert.Contains(t, expect[client.Problem](eve, http.StatusForbidden, strings.Replace(line, "JOB", s.path, 1), body).Detail, "admin", line)
	}
	assert.Equal(t, client.JobStateRunning, get[client.Job](eve, s.path).State)

	own := eve.submit("")
	second := expect[client.NewToken](s.fixture, http.StatusCreated, "POST /api/v1/tokens", `{"name": "eve-laptop", "user": "eve"}`)
	expect[any](s.as(second.Secret), http.StatusAccepted, "POST /api/v1/jobs/"+own.ID+"/cancel", "")
	assert.Equal(t, "cancelled by eve", s.awaitState(own.ID, client.JobStateCancelled).Reason)
}

func TestOnlyItsOwnerSeesTheValuesOfAJobsVariables(t *testing.T) {
	f := serve(t)
	ada, box := f.as(f.newToken("ada", "member")), f.connect()
	id := expect[client.Job](ada, http.StatusCreated, "POST /api/v1/jobs",
		`{"env": {"KEY": "s3cret"}, "base_env": {"BASE": "s3cret"}, "roles": {"r": {"command": "true", "env": {"OWN": "s3cret"}}}}`).ID
	assert.Equal(t, "s3cret", box.awaitAssignment(func(wire.Assignment) bool { return true }).Spec.Env["KEY"])
	assert.Equal(t, "s3cret", get[client.Job](ada, "/api/v1/jobs/"+id).Spec.Roles[0].Env["OWN"])

	seen := get[client.Job](f, "/api/v1/jobs/"+id).Spec
	assert.Equal(t, []string{job.Hidden, job.Hidden}, []string{seen.Env["KEY"], seen.Roles[0].Env["OWN"]})
	for _, line := range []string{"GET /api/v1/jobs", "GET /api/v1/jobs/" + id, "POST /api/v1/jobs/" + id + "/cancel", "GET /api/v1/audit", "GET /metrics"} {
		assert.NotContains(t, string(f.call(line, "").body), "s3cret", line)
	}
	screen := expect[client.NewToken](f, http.StatusCreated, "POST /api/v1/tokens", `{"name": "screen", "user": "ada", "role": "viewer"}`)
	assert.Equal(t, job.Hidden, get[client.Job](f.as(screen.Secret), "/api/v1/jobs/"+id).Spec.Env["KEY"])
	assert.Empty(t, get[client.JobPage](f, "/api/v1/jobs?search=s3cret").Items)
}

func TestADeletionShowsNobodyTheSaversVariables(t *testing.T) {
	s := startSaver(t)
	s.spool(false, saved(1, job.CheckpointDurable))
	deletion := expect[client.Job](s.as(s.newToken("root", "admin")), http.StatusAccepted, "DELETE /api/v1/checkpoints/c1", "")
	assert.Equal(t, map[string]string{"AWS_REGION": job.Hidden}, deletion.Spec.Env)
}
