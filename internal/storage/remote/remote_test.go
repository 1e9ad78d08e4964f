package remote_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
)

// The conformance suite in package storage covers a connection and a store that work.

func through(t *testing.T, handler http.Handler) (storage.Store, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	at, err := storage.Parse("nodes:a")
	require.NoError(t, err)
	return remote.Store(server.Client(), server.URL, at), server
}

func TestACutConnectionIsNoShortFile(t *testing.T) {
	store, _ := through(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}))
	_, getErr := store.Get(t.Context(), "a")
	for _, err := range []error{getErr, store.ReadAt(t.Context(), "a", make([]byte, 8), 0)} {
		assert.ErrorContains(t, err, "nodes:a/a")
		assert.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestAMissingRouteOrStoreIsNoMissingFile(t *testing.T) {
	refusing := remote.Handler(func(storage.Location) (storage.Store, error) { return nil, fs.ErrNotExist })
	for _, handler := range []http.Handler{http.NotFoundHandler(), refusing} {
		store, _ := through(t, handler)
		_, err := store.Get(t.Context(), "a")
		require.Error(t, err)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
	}
}

type failingTransport struct{ err error }

func (f failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func TestTheClientsErrorsStayWrapped(t *testing.T) {
	gone := errors.New("gone")
	store := remote.Store(&http.Client{Transport: failingTransport{gone}}, "http://127.0.0.1", storage.Location{})
	assert.ErrorIs(t, store.Put(t.Context(), "a", storage.Bytes("x")), gone)
}

type fullDisk struct{ storage.Store }

func (fullDisk) Put(context.Context, string, storage.Content) error { return syscall.ENOSPC }

func TestAnEarlyErrorReachesALongPut(t *testing.T) {
	store, _ := through(t, remote.Handler(func(storage.Location) (storage.Store, error) { return fullDisk{}, nil }))
	assert.ErrorIs(t, store.Put(t.Context(), "a", make(storage.Bytes, 32<<20)), syscall.ENOSPC)
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	_, server := through(t, remote.Handler(func(storage.Location) (storage.Store, error) { return fullDisk{}, nil }))
	for _, query := range []string{"op=get", "at=nodes:..&op=get", "at=nodes:a&op=delete", "at=nodes:a&op=read&length=-1", "at=nodes:a&op=list&depth=x"} {
		answer, err := server.Client().Get(server.URL + "?" + query)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		assert.Equal(t, http.StatusBadRequest, answer.StatusCode, query)
	}
}
