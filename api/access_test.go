package api_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard"
	"github.com/rankyard/rankyard/api"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestTheRoutesAreThoseOfTheDefinition(t *testing.T) {
	router, err := api.New(api.Config{Metrics: prometheus.NewRegistry()})
	require.NoError(t, err)
	var served, defined []string
	require.NoError(t, chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		served = append(served, method+" "+route)
		return nil
	}))
	eachOperation(func(method, path string, _ *openapi3.Operation) { defined = append(defined, method+" "+path) })
	assert.ElementsMatch(t, defined, served)
}

func TestTokens(t *testing.T) {
	f := serve(t)
	ada := f.as(f.newToken("ada", "member"))
	assert.Equal(t, "ada", ada.submit("").Owner)
	assert.Equal(t, "name", *expect[client.Problem](f, http.StatusConflict, "POST /api/v1/tokens", `{"name": "ada", "role": "join"}`).Field)

	var stored string
	require.NoError(t, storetest.Connect(t, f.databaseURL).QueryRow(t.Context(),
		`SELECT string_agg(t::text || encode(hash, 'escape'), ' ') FROM tokens t`).Scan(&stored))
	assert.Contains(t, stored, "ada")
	assert.NotContains(t, stored, ada.token)

	f.newToken("nodes", "join")
	f.newToken("root", "admin")
	first := get[client.TokenPage](f, "/api/v1/tokens?role=admin&limit=1")
	second := get[client.TokenPage](f, "/api/v1/tokens?role=admin&limit=1&cursor="+*first.NextCursor)
	assert.Equal(t, []string{"admin", "root"}, []string{first.Items[0].Name, second.Items[0].Name})
	assert.Nil(t, second.NextCursor)

	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/ada", "")
	expect[any](ada, http.StatusUnauthorized, "GET /api/v1/jobs", "")
	expect[any](f, http.StatusNotFound, "DELETE /api/v1/tokens/ada", "")
	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/root", "")
	assert.Contains(t, expect[client.Problem](f, http.StatusConflict, "DELETE /api/v1/tokens/admin", "").Detail, "last admin's token")
}

func TestASignInLinkWorksOnce(t *testing.T) {
	f := serve(t)
	browser := f.as("")
	link := expect[client.SignInLink](f, http.StatusCreated, "POST /api/v1/sign-in-links", "").Path
	expect[any](browser, http.StatusBadRequest, "GET "+link+"?next=//elsewhere.example", "")

	first := browser.call("GET "+link+"?next=/jobs/abc", "")
	assert.Equal(t, "/jobs/abc", first.Header.Get("Location"))
	cookie := first.Cookies()[0]
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	session := []string{"Cookie", cookie.Name + "=" + cookie.Value}
	assert.Equal(t, "admin", expect[client.Token](browser, http.StatusOK, "GET /api/v1/session", "", session...).Name)

	second := browser.call("GET "+link, "")
	assert.Equal(t, "/?link=expired", second.Header.Get("Location"))
	assert.Empty(t, second.Cookies())

	expect[any](browser, http.StatusForbidden, "DELETE /api/v1/session", "", append(session, "Sec-Fetch-Site", "same-site")...)
	expect[any](browser, http.StatusNoContent, "DELETE /api/v1/session", "", session...)
	expect[any](browser, http.StatusUnauthorized, "GET /api/v1/session", "", session...)
}

func TestASessionEndsWithItsToken(t *testing.T) {
	f := serve(t)
	cookie := f.as(f.newToken("ada", "member")).call("POST /api/v1/session", "").Cookies()[0]
	session := []string{"Cookie", cookie.Name + "=" + cookie.Value}
	expect[any](f.as(""), http.StatusOK, "GET /api/v1/jobs", "", session...)
	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/ada", "")
	expect[any](f.as(""), http.StatusUnauthorized, "GET /api/v1/jobs", "", session...)
}

func TestOpenRoutes(t *testing.T) {
	f := serve(t).as("")
	assert.Equal(t, rankyard.OpenAPI, f.call("GET /openapi.yaml", "").body)
	page := f.call("GET /jobs/abc", "")
	assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'self'")
	script := regexp.MustCompile(`/assets/[^"]+\.js`).Find(page.body)
	assert.Contains(t, f.call("GET "+string(script), "").Header.Get("Content-Type"), "javascript")
}
