package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
)

// subject is an empty store, with a way to see and to make what an unfinished Put leaves.
type subject struct {
	storage.Store
	top       string
	interrupt func(name string)
	leftovers func(name string) int
}

func onDisk(t *testing.T) subject {
	top := filepath.Join(t.TempDir(), "new é", "top")
	return subject{
		Store: open(t, top, nil), top: top,
		interrupt: func(name string) {
			testkit.WriteFiles(t, top, map[string]string{name + ".0123456789abcdef.tmp": "half"})
		},
		leftovers: func(name string) int {
			found, _ := filepath.Glob(filepath.Join(top, name+".*.tmp"))
			return len(found)
		},
	}
}

func TestLocalConforms(t *testing.T) { conform(t, onDisk) }

func TestRemoteConforms(t *testing.T) {
	server := httptest.NewServer(remote.Handler(func(at storage.Location) (storage.Store, error) { return at.Open(storage.Environment{}) }))
	defer server.Close()
	conform(t, func(t *testing.T) subject {
		s := onDisk(t)
		at, err := storage.Parse(s.top)
		require.NoError(t, err)
		s.Store = remote.Store(server.Client(), server.URL+"/any/path?kept=1", at)
		return s
	})
}

func TestS3Conforms(t *testing.T) {
	server := storagetest.StartS3(t)
	conform(t, func(t *testing.T) subject {
		key := t.Name() + "/new é"
		require.NoError(t, server.Open(t, key+"-neighbour").Put(t.Context(), "a", storage.Bytes("x")))
		return subject{
			Store: server.Open(t, key), top: "s3://" + server.Bucket + "/" + key,
			interrupt: func(name string) { server.BeginUpload(t, key+"/"+name) },
			leftovers: func(name string) int { return server.Uploads(t, key+"/"+name) },
		}
	})
}

func conform(t *testing.T, fresh func(*testing.T) subject) {
	for name, test := range map[string]func(*testing.T, subject){
		"sizes": keepsEverySize, "ranges": readsRanges, "absent": knowsWhatIsAbsent, "list": lists,
		"create": createsOnce, "names": refusesBadNames, "failure": leavesNothingOfAFailedPut, "sweep": sweeps,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func open(t testing.TB, text string, variables map[string]string) storage.Store {
	t.Helper()
	at, err := storage.Parse(text)
	require.NoError(t, err)
	store, err := at.Open(storage.Environment{Variables: variables})
	require.NoError(t, err)
	return store
}

// large is two parts in S3, and three chunks and a ragged tail on a disk.
var large = sync.OnceValue(func() storage.Bytes {
	data := make([]byte, 17<<20+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func holds(t *testing.T, store storage.Store, name string, want []byte) {
	t.Helper()
	got, err := store.Get(t.Context(), name)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%s has other bytes: %d for %d", name, len(got), len(want))
}

func names(t *testing.T, store storage.Store, dir string, depth int) (names []string) {
	t.Helper()
	files, err := store.List(t.Context(), dir, depth)
	require.NoError(t, err)
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names
}

func keepsEverySize(t *testing.T, s subject) {
	const name = "a b/ü+%2F?#&=.bin"
	for _, size := range []int{0, 1, 1 << 20, len(large()), 8 << 20, 5} {
		require.NoError(t, s.Put(t.Context(), name, large()[:size]))
		holds(t, s, name, large()[:size])
		files, err := s.List(t.Context(), "", 2)
		require.NoError(t, err)
		assert.Equal(t, []storage.File{{Name: name, Size: int64(size)}}, files)
	}
}

func readsRanges(t *testing.T, s subject) {
	const size = 3 << 20
	require.NoError(t, s.Put(t.Context(), "a", large()[:size]))
	for _, r := range [][2]int{{0, 1}, {0, size}, {7, size - 9}, {size - 1, 1}, {0, 0}, {size, 0}} {
		p := make([]byte, r[1])
		require.NoError(t, s.ReadAt(t.Context(), "a", p, int64(r[0])), r)
		assert.True(t, bytes.Equal(large()[r[0]:][:r[1]], p), r)
	}
	for _, r := range [][2]int{{0, size + 1}, {size - 1, 2}, {size, 1}, {2 * size, 1}} {
		assert.ErrorIs(t, s.ReadAt(t.Context(), "a", make([]byte, r[1]), int64(r[0])), io.ErrUnexpectedEOF, r)
	}
	assert.ErrorIs(t, s.ReadAt(t.Context(), "a", make([]byte, 1), -1), fs.ErrInvalid)
	require.NoError(t, s.Put(t.Context(), "empty", storage.Bytes{}))
	assert.ErrorIs(t, s.ReadAt(t.Context(), "empty", make([]byte, 1), 0), io.ErrUnexpectedEOF)
}

func knowsWhatIsAbsent(t *testing.T, s subject) {
	assert.Empty(t, names(t, s, "", 9))
	require.NoError(t, s.Put(t.Context(), "folder/file", storage.Bytes("x")))
	for _, name := range []string{"nothing", "folder", "folder/file/below"} {
		_, err := s.Get(t.Context(), name)
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorContains(t, err, s.top+"/"+name)
		assert.ErrorIs(t, s.ReadAt(t.Context(), name, make([]byte, 1), 0), fs.ErrNotExist)
		assert.NoError(t, s.Delete(t.Context(), name))
	}
	assert.ErrorIs(t, s.ReadAt(t.Context(), "nothing", nil, 0), fs.ErrNotExist)
	holds(t, s, "folder/file", []byte("x"))
	require.NoError(t, s.Delete(t.Context(), "folder/file"))
	assert.Empty(t, names(t, s, "", 9))
}

func lists(t *testing.T, s subject) {
	all := []string{"a.tmp", "a/b", "a/c/d", "ab/e", "z"}
	for _, name := range all {
		require.NoError(t, s.Put(t.Context(), name, storage.Bytes(name)))
	}
	assert.Equal(t, all, names(t, s, "", 3))
	assert.Equal(t, []string{"a.tmp", "a/b", "ab/e", "z"}, names(t, s, "", 2))
	assert.Equal(t, []string{"a.tmp", "z"}, names(t, s, "", 1))
	assert.Equal(t, []string{"a/b"}, names(t, s, "a", 1))
	assert.Equal(t, []string{"a/b", "a/c/d"}, names(t, s, "a", 2))
	assert.Empty(t, names(t, s, "", 0))
	assert.Empty(t, names(t, s, "nothing", 2))
	assert.Empty(t, names(t, s, "z", 2))
}

func createsOnce(t *testing.T, s subject) {
	for round := range 5 {
		name, results := fmt.Sprint("owner/", round), make([]error, 8)
		var racers sync.WaitGroup
		for i := range results {
			racers.Go(func() { results[i] = s.Create(t.Context(), name, []byte{byte(i)}) })
		}
		racers.Wait()
		var winners []byte
		for i, err := range results {
			if err == nil {
				winners = append(winners, byte(i))
			} else {
				require.ErrorIs(t, err, fs.ErrExist)
			}
		}
		require.Len(t, winners, 1)
		holds(t, s, name, winners)
		assert.ErrorIs(t, s.Create(t.Context(), name, winners), fs.ErrExist)
		assert.Zero(t, s.leftovers(name))
	}
	require.NoError(t, s.Create(t.Context(), "empty", nil))
	holds(t, s, "empty", nil)
}

func refusesBadNames(t *testing.T, s subject) {
	for _, name := range []string{"", ".", "..", "../a", "a/../../b", "/a", "a/", "a//b", "a\x00"} {
		_, getErr := s.Get(t.Context(), name)
		_, listErr := s.List(t.Context(), name+"/", 1)
		for _, err := range []error{
			getErr, listErr, s.Put(t.Context(), name, storage.Bytes("x")), s.Create(t.Context(), name, nil),
			s.ReadAt(t.Context(), name, nil, 0), s.Delete(t.Context(), name),
		} {
			assert.ErrorIs(t, err, fs.ErrInvalid, name)
		}
	}
}

// endingIn is content whose last byte comes from elsewhere.
type endingIn struct {
	storage.Bytes
	last io.Reader
}

func (c endingIn) Section(offset, length int64) io.Reader {
	if offset+length < c.Size() {
		return c.Bytes.Section(offset, length)
	}
	return io.MultiReader(c.Bytes.Section(offset, length-1), c.last)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func leavesNothingOfAFailedPut(t *testing.T, s subject) {
	broken := errors.New("broken")
	require.NoError(t, s.Put(t.Context(), "a", storage.Bytes("old")))
	for _, data := range []storage.Bytes{large()[:100], large()} {
		assert.ErrorIs(t, s.Put(t.Context(), "a", endingIn{data, iotest.ErrReader(broken)}), broken)
		assert.ErrorIs(t, s.Put(t.Context(), "a", endingIn{data, iotest.ErrReader(io.EOF)}), io.ErrUnexpectedEOF)
		ctx, cancel := context.WithCancel(t.Context())
		cancelling := readerFunc(func([]byte) (int, error) { cancel(); return 0, ctx.Err() })
		assert.ErrorIs(t, s.Put(ctx, "a", endingIn{data, cancelling}), context.Canceled)
		assert.ErrorIs(t, s.Put(ctx, "a", data), context.Canceled)
	}
	testkit.Await(t, "the clean-up", func() bool { return s.leftovers("a") == 0 })
	holds(t, s, "a", []byte("old"))
}

func sweeps(t *testing.T, s subject) {
	require.NoError(t, s.Put(t.Context(), "1/chosen", storage.Bytes("whole")))
	want := map[string]int{"1/chosen": 0, "2/chosen é": 0, "1/other": 1, "too/deep/chosen": 1}
	for name := range want {
		s.interrupt(name)
	}
	assert.Equal(t, []string{"1/chosen"}, names(t, s, "", 3))
	require.NoError(t, s.Sweep(t.Context(), 2, func(name string) bool { return name != "1/other" }))
	for name, count := range want {
		assert.Equal(t, count, s.leftovers(name), name)
	}
	holds(t, s, "1/chosen", []byte("whole"))
}

// BenchmarkLocalPut compares a Put of 1 GiB with a plain write and fsync, in TMPDIR.
func BenchmarkLocalPut(b *testing.B) {
	data, folder := bytes.Repeat(large()[:16<<20], 64), b.TempDir()
	store, file := open(b, folder, nil), filepath.Join(folder, "a")
	measure := func(name string, write func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				require.NoError(b, write())
				b.StopTimer()
				require.NoError(b, os.Remove(file))
				b.StartTimer()
			}
		})
	}
	measure("put", func() error { return store.Put(b.Context(), "a", storage.Bytes(data)) })
	measure("plain", func() error {
		plain, err := os.Create(file)
		if err != nil {
			return err
		}
		_, err = plain.Write(data)
		return errors.Join(err, plain.Sync(), plain.Close())
	})
}
