package api_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestTheAuditTrailSaysWhoDidWhat(t *testing.T) {
	f := serve(t)
	ada := f.as(expect[client.NewToken](f, http.StatusCreated, "POST /api/v1/tokens", `{"name": "laptop", "user": "ada"}`).Secret)
	id := ada.submit("").ID
	get[client.Job](ada, "/api/v1/jobs/"+id)
	expect[any](ada, http.StatusForbidden, "GET /api/v1/tokens", "")
	expect[any](ada, http.StatusConflict, "GET /api/v1/jobs/"+id+"/exec", "")
	f.as("").call("GET "+expect[client.SignInLink](ada, http.StatusCreated, "POST /api/v1/sign-in-links", "").Path, "")
	expect[any](f, http.StatusAccepted, "POST /api/v1/jobs/"+id+"/cancel", "")
	expect[any](f, http.StatusBadRequest, "POST /api/v1/nodes/%00%ff/cordon", "")

	trail := func(query string) (lines []string) {
		testkit.Await(t, "all answers to be recorded", func() bool {
			lines = nil
			for _, e := range get[client.AuditPage](f, "/api/v1/audit"+query).Items {
				if e.Status == nil {
					return false
				}
				assert.Equal(t, "127.0.0.1", e.Address)
				lines = append(lines, fmt.Sprint(e.User, "/", e.Token, " ", e.Action, " ", *e.Status, " ", e.Target))
			}
			return true
		})
		return lines
	}
	all := trail("")
	assert.Contains(t, all[0], "admin/admin cordonNode 400")
	assert.Equal(t, []string{
		"admin/admin cancelJob 202 " + id,
		"ada/laptop followSignInLink 303 ",
		"ada/laptop createSignInLink 201 ",
		"ada/laptop exec 409 " + id,
		"ada/laptop listTokens 403 ",
		"ada/laptop submitJob 201 " + id,
		"admin/admin createToken 201 laptop role=member user=ada",
	}, all[1:])
	assert.Equal(t, []string{all[4], all[6]}, trail("?user=ada&search="+id))
	assert.Equal(t, all[2:], trail("?cursor="+*get[client.AuditPage](f, "/api/v1/audit?limit=2").NextCursor))
}
