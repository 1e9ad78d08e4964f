package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

func TestOnlyWhatCannotBeDoneTwiceGoesToTheNextReplica(t *testing.T) {
	var arrived atomic.Pointer[string]
	sound := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrived.Store(new(r.URL.Path + " " + string(body)))
	}))
	defer sound.Close()
	dying := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dying.Close()
	dead := httptest.NewServer(nil)
	dead.Close()
	before := func(first *httptest.Server) *client.Client {
		arrived.Store(nil)
		api, err := client.ConnectTo([]string{first.URL, sound.URL + "/behind"}, "token", "")
		require.NoError(t, err)
		return api
	}
	ctx, token := t.Context(), client.TokenRequest{Name: "a"}

	require.NoError(t, client.Discard(before(dead).CreateToken(ctx, token)))
	assert.Equal(t, `/behind/api/v1/tokens {"name":"a"}`, *arrived.Load())
	require.NoError(t, client.Discard(before(dying).GetSession(ctx)))
	require.NoError(t, client.Discard(before(dying).SubmitJob(ctx, &client.SubmitJobParams{IdempotencyKey: new("key")}, []byte("{}"))))
	assert.Equal(t, "/behind/api/v1/jobs {}", *arrived.Load())

	api := before(dying)
	require.ErrorIs(t, client.Discard(api.CreateToken(ctx, token)), client.ErrUnreachable)
	assert.Nil(t, arrived.Load())
	assert.NoError(t, client.Discard(api.CreateToken(ctx, token)), "the next request starts with the next replica")
}

func TestAReplicaThatHangsIsLeft(t *testing.T) {
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or it would not notice the hang-up
		<-r.Context().Done()
	}))
	defer hanging.Close()
	sound := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer sound.Close()
	api, err := client.ConnectTo([]string{hanging.URL, sound.URL}, "token", "")
	require.NoError(t, err)
	assert.ErrorContains(t, client.Discard(api.CreateToken(t.Context(), client.TokenRequest{Name: "a"})), "it has stopped answering")
	assert.NoError(t, client.Discard(api.GetSession(t.Context())))
}
