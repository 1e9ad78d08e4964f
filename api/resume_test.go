package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

func TestResumingAndRerunning(t *testing.T) {
	f := serve(t)
	old := expect[client.Job](f, 201, "POST /api/v1/jobs",
		`{"priority": 4, "env": {"A": "1", "B": "2"}, "roles": {"z": {"command": "x"}, "a": {"command": "y"}}}`)
	resume, rerun := "POST /api/v1/jobs/"+old.ID+"/resume", "POST /api/v1/jobs/"+old.ID+"/rerun"
	assert.Contains(t, expect[client.Problem](f, 409, resume, `{}`).Detail, "is still queued")
	f.call("POST /api/v1/jobs/"+old.ID+"/cancel", "")
	f.awaitState(old.ID, client.JobStateCancelled)

	for field, changes := range map[string]string{
		"bundle": `{"workdir": "/elsewhere"}`, "nnodes": `{"nnodes": 3}`, "roles.a.nodes": `{"roles": {"a": {"nodes": 0}}}`,
		"env_file": `{"env_file": "/etc/passwd"}`, "links...": `{"links": {"..": "/data"}}`, "links.data": `{"links": {"data": "relative"}}`,
	} {
		assert.Equal(t, field, *expect[client.Problem](f, 400, resume, changes).Field)
	}
	stranger := f.as(f.newToken("eve", "member"))
	expect[client.Problem](stranger, 403, resume, `{}`)
	expect[client.Problem](stranger, 403, rerun, `{}`)

	const changes = `{"env": {"A": null, "C": 3}, "roles": {"a": {"nodes": 3}}}`
	j := expect[client.Job](f, 201, resume, changes, "Idempotency-Key", "k")
	assert.Equal(t, []any{old.ID, old.ID, 4, map[string]string{"B": "2", "C": "3"}}, []any{*j.ResumedFrom, j.Origin, j.Priority, j.Spec.Env})
	assert.Equal(t, []any{"a", 3, []string{"y"}}, []any{j.Spec.Roles[1].Name, j.Spec.Roles[1].Nodes.Min, j.Spec.Roles[1].Command})
	assert.Equal(t, j.ID, expect[client.Job](f, 200, resume, changes, "Idempotency-Key", "k").ID)
	assert.Contains(t, expect[client.Problem](f, 409, resume, `{}`).Detail, "resumed already")

	fresh := expect[client.Job](f, 201, rerun, `{}`)
	assert.Equal(t, []any{(*string)(nil), fresh.ID, old.Spec}, []any{fresh.ResumedFrom, fresh.Origin, fresh.Spec})
}
