package storage_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
)

// first matches the first n requests of a kind.
func first(n int, match func(*http.Request) bool) func(*http.Request) bool {
	return func(r *http.Request) bool {
		if n == 0 || !match(r) {
			return false
		}
		n--
		return true
	}
}

func TestS3(t *testing.T) {
	storage.ShortenPauses(t)
	server := storagetest.StartS3(t)
	run := func(name string, test func(t *testing.T, store storage.Store)) {
		t.Run(name, func(t *testing.T) {
			defer server.Heal()
			test(t, server.Open(t, t.Name()))
		})
	}

	run("pages", func(t *testing.T, store storage.Store) {
		storage.SetPageSize(t, 3)
		var want []string
		for i := range 10 {
			want = append(want, fmt.Sprint(i))
			require.NoError(t, store.Put(t.Context(), want[i], storage.Bytes("x")))
		}
		isLaterPage := func(r *http.Request) bool { return r.URL.Query().Get("continuation-token") != "" }
		server.Fail(first(1, isLaterPage))
		assert.Equal(t, want, names(t, store, "", 1))
		assert.Equal(t, want, names(t, store, "", 2))
		assert.Equal(t, 1, server.Matched())
	})
	run("retries parts", func(t *testing.T, store storage.Store) {
		server.Fail(first(3, storagetest.IsPart))
		require.NoError(t, store.Put(t.Context(), "a", large()))
		assert.Equal(t, 3, server.Matched())
		holds(t, store, "a", large())
	})
	run("aborts a failed upload", func(t *testing.T, store storage.Store) {
		server.Fail(func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" })
		require.ErrorContains(t, store.Put(t.Context(), "a", large()), "ServiceUnavailable")
		assert.Equal(t, 5, server.Matched())
		assert.Zero(t, server.Uploads(t, t.Name()+"/a"))
	})
	run("aborts a cancelled upload", func(t *testing.T, store storage.Store) {
		server.Stall(storagetest.IsPart)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- store.Put(ctx, "a", large()) }()
		testkit.Await(t, "both parts at once", func() bool { return server.Matched() == 2 })
		assert.Equal(t, 1, server.Uploads(t, t.Name()+"/a"))
		cancel()
		require.ErrorIs(t, <-result, context.Canceled)
		assert.Zero(t, server.Uploads(t, t.Name()+"/a"))
	})
	run("gives up on stalls", func(t *testing.T, _ storage.Store) {
		storage.SetStallTimeout(t, 100*time.Millisecond)
		server.Stall(nil)
		require.ErrorContains(t, server.Open(t, t.Name()).Put(t.Context(), "a", large()[:16<<20]), "no progress")
		testkit.Await(t, "a second try", func() bool { return server.Matched() == 2 })
	})
	run("does not retry a refusal", func(t *testing.T, store storage.Store) {
		server.Answer(nil, http.StatusForbidden, "AccessDenied")
		require.ErrorContains(t, store.Put(t.Context(), "a", storage.Bytes("x")), "refused the keys")
		assert.Equal(t, 1, server.Matched())
	})
	run("create knows its own file", func(t *testing.T, store storage.Store) {
		server.LoseAnswers(first(1, storagetest.IsConditional))
		require.NoError(t, store.Create(t.Context(), "a", []byte("same")))
		server.LoseAnswers(first(1, storagetest.IsConditional))
		require.ErrorIs(t, store.Create(t.Context(), "a", []byte("same")), fs.ErrExist)
	})
	run("create outlasts a conflict", func(t *testing.T, store storage.Store) {
		for _, want := range []error{nil, fs.ErrExist} {
			server.Answer(first(1, storagetest.IsConditional), http.StatusConflict, "ConditionalRequestConflict")
			require.ErrorIs(t, store.Create(t.Context(), "a", []byte("x")), want)
		}
	})
	run("conditions not implemented", func(t *testing.T, store storage.Store) {
		server.Answer(storagetest.IsConditional, http.StatusNotImplemented, "NotImplemented")
		require.NoError(t, store.Create(t.Context(), "a", []byte("first")))
		require.ErrorIs(t, store.Create(t.Context(), "a", []byte("second")), fs.ErrExist)
		holds(t, store, "a", []byte("first"))
	})
	run("conditions ignored", func(t *testing.T, store storage.Store) {
		server.IgnoreConditions()
		require.NoError(t, store.Create(t.Context(), "a", nil))
		require.NoError(t, store.Create(t.Context(), "a", []byte("second")))
		holds(t, store, "a", []byte("second"))
	})
	run("missing bucket", func(t *testing.T, _ storage.Store) {
		store := open(t, "s3://missing/a", server.Variables())
		_, getErr := store.Get(t.Context(), "a")
		_, listErr := store.List(t.Context(), "", 1)
		for _, err := range []error{
			getErr, listErr, store.ReadAt(t.Context(), "a", nil, 0), store.Delete(t.Context(), "a"), store.Create(t.Context(), "a", nil),
		} {
			assert.ErrorContains(t, err, "no such bucket")
			assert.NotErrorIs(t, err, fs.ErrNotExist)
		}
	})
	run("wrong keys", func(t *testing.T, _ storage.Store) {
		variables := server.Variables()
		variables["AWS_SECRET_ACCESS_KEY"] = "wrong-secret"
		_, err := open(t, "s3://"+server.Bucket, variables).Get(t.Context(), "a")
		require.ErrorContains(t, err, "refused the keys from AWS_ACCESS_KEY_ID")
		assert.NotContains(t, err.Error(), "wrong-secret")
	})
	run("InternLM", func(t *testing.T, store storage.Store) {
		variables := server.Variables()
		theirs := open(t, "boto3:s3://"+server.Bucket+"."+server.Address+"/"+t.Name(), map[string]string{
			"S3_ACCESS_KEY_ID": variables["AWS_ACCESS_KEY_ID"], "S3_SECRET_ACCESS_KEY_ID": variables["AWS_SECRET_ACCESS_KEY"],
		})
		require.NoError(t, theirs.Put(t.Context(), "a", storage.Bytes("x")))
		holds(t, store, "a", []byte("x"))
	})
	run("restart", func(t *testing.T, store storage.Store) {
		require.NoError(t, store.Put(t.Context(), "a", storage.Bytes("x")))
		server.Stop()
		_, err := store.Get(t.Context(), "a")
		require.ErrorContains(t, err, "cannot reach http://"+server.Address)
		server.Restart()
		holds(t, store, "a", []byte("x"))
	})
}

func variablesFor(server *httptest.Server) map[string]string {
	return map[string]string{"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hush"}
}

func TestS3AnswerThatStopsHalfwayIsNoShortFile(t *testing.T) {
	storage.ShortenPauses(t)
	storage.SetStallTimeout(t, 100*time.Millisecond)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "8")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = io.WriteString(w, "half")
		if w.(http.Flusher).Flush(); r.URL.Path == "/bucket/stalled" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for _, name := range []string{"cut", "stalled"} {
		err := open(t, "s3://bucket", variablesFor(server)).ReadAt(t.Context(), name, make([]byte, 8), 0)
		assert.ErrorContains(t, err, "cannot reach")
		assert.NotErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestS3TrustsTheCABundle(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	variables := variablesFor(server)
	require.ErrorContains(t, open(t, "s3://bucket", variables).Delete(t.Context(), "a"), "certificate")
	variables["AWS_CA_BUNDLE"] = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(variables["AWS_CA_BUNDLE"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, open(t, "s3://bucket", variables).Delete(t.Context(), "a"))
}

// MinIO neither pages its uploads nor takes a prefix, so a stand-in plays Amazon's part.
func TestS3SweepPagesThroughAPrefix(t *testing.T) {
	aborted := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, id := r.URL.Query(), "1"
		if r.Method == http.MethodDelete {
			aborted <- r.URL.Path + " " + query.Get("uploadId")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if query.Get("key-marker") == "top/a" && query.Get("upload-id-marker") == "1" {
			id = "2"
		}
		_, _ = fmt.Fprintf(w, `<ListMultipartUploadsResult><IsTruncated>%t</IsTruncated><NextKeyMarker>top/a</NextKeyMarker>
			<NextUploadIdMarker>%s</NextUploadIdMarker><Upload><Key>%sa</Key><UploadId>%[2]s</UploadId></Upload></ListMultipartUploadsResult>`,
			id == "1", id, query.Get("prefix"))
	}))
	defer server.Close()
	require.NoError(t, open(t, "s3://bucket/top", variablesFor(server)).Sweep(t.Context(), 1, func(string) bool { return true }))
	require.Len(t, aborted, 2)
	assert.Equal(t, []string{"/bucket/top/a 1", "/bucket/top/a 2"}, []string{<-aborted, <-aborted})
}
