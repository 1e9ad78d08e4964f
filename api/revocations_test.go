package api_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestStreamsEndWithTheirCredentialOnEveryReplica(t *testing.T) {
	f := serve(t)
	other, logs := f.replica(), "GET /api/v1/jobs/"+f.submit("").ID+"/logs/stream"
	awaitEnd := func(stream answer) {
		require.Equal(t, http.StatusOK, stream.StatusCode)
		_, _ = io.Copy(io.Discard, stream.Body)
	}
	staying := other.follow("/api/v1/events", definition.Components.Schemas["Event"].Value)

	ada := other.as(f.newToken("ada", "viewer"))
	cookie := ada.call("POST /api/v1/session", "").Cookies()[0]
	streams := []answer{ada.call(logs, ""), other.as("").call("GET /api/v1/events", "", "Cookie", cookie.Name+"="+cookie.Value)}
	expect[any](f, http.StatusNoContent, "DELETE /api/v1/tokens/ada", "")
	for _, stream := range streams {
		awaitEnd(stream)
	}

	created := expect[client.NewToken](f, http.StatusCreated, "POST /api/v1/tokens", `{"name": "guest", "lifetime_seconds": 3600}`)
	assert.InDelta(t, 3600, created.ExpiresAt.Sub(created.CreatedAt).Seconds(), 0.001)
	guest := other.as(created.Secret)
	stream := guest.call(logs, "")
	_, err := storetest.Connect(t, f.databaseURL).Exec(t.Context(), `UPDATE tokens SET expires_at = now() WHERE name = 'guest'`)
	require.NoError(t, err)
	awaitEnd(stream)
	assert.Contains(t, expect[client.Problem](guest, http.StatusUnauthorized, "GET /api/v1/jobs", "").Detail, "the token guest expired at")
	f.newToken("guest", "member") // its name is free again

	id := f.submit("").ID
	for event := new(client.Event); staying.next(event); {
		if event.Job != nil && *event.Job == id {
			break
		}
	}
}

func TestATokenCanRevokeItself(t *testing.T) {
	f := serve(t)
	expect[any](f.as(f.newToken("root", "admin")), http.StatusNoContent, "DELETE /api/v1/tokens/root", "")
}
