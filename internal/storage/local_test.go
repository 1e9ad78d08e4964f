package storage

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPutOutlastsDeletesOfItsFolder(t *testing.T) {
	store := local{t.TempDir()}
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for range 50 {
				name := fmt.Sprint("a/b/", i)
				assert.NoError(t, store.Put(t.Context(), name, Bytes("x")))
				assert.NoError(t, store.Delete(t.Context(), name))
			}
		})
	}
	writers.Wait()
	assert.NoDirExists(t, store.path("a"))
	assert.DirExists(t, store.top)
}

func TestLinkedFoldersWorkAndStay(t *testing.T) {
	store, elsewhere := local{filepath.Join(t.TempDir(), "top")}, t.TempDir()
	require.NoError(t, os.Symlink(t.TempDir(), store.top))
	require.NoError(t, os.Symlink(elsewhere, store.path("linked")))
	require.NoError(t, os.Symlink("nowhere", store.path("dangling")))
	require.NoError(t, store.Put(t.Context(), "linked/a/b", Bytes("x")))
	assert.FileExists(t, filepath.Join(elsewhere, "a/b"))
	files, err := store.List(t.Context(), "", 3)
	require.NoError(t, err)
	assert.Equal(t, []File{{"linked/a/b", 1}}, files)
	require.NoError(t, store.Delete(t.Context(), "linked/a/b"))
	assert.DirExists(t, store.path("linked")+"/")
	assert.Error(t, store.Put(t.Context(), "dangling/a", Bytes("x")))
}

func TestModesFollowTheUmask(t *testing.T) {
	store := local{t.TempDir()}
	defer syscall.Umask(syscall.Umask(0o002))
	require.NoError(t, store.Put(t.Context(), "a/b", Bytes("x")))
	for name, want := range map[string]fs.FileMode{"a": 0o775, "a/b": 0o664} {
		info, err := os.Stat(store.path(name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm())
	}
}

func TestCreateWithoutLinks(t *testing.T) {
	setUntilEnd(t, &link, func(_, _ string) error { return syscall.EPERM })
	store := local{t.TempDir()}
	require.NoError(t, store.Create(t.Context(), "a", []byte("first")))
	require.ErrorIs(t, store.Create(t.Context(), "a", []byte("second")), fs.ErrExist)
	data, err := store.Get(t.Context(), "a")
	require.NoError(t, err)
	assert.Equal(t, "first", string(data))
}

func TestPutWithoutRoomLeavesNothing(t *testing.T) {
	store := local{t.TempDir()}
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: chunkSize, Max: old.Max}))
	err := store.Put(t.Context(), "a/b", make(Bytes, 3*chunkSize))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old))
	require.ErrorIs(t, err, syscall.EFBIG)
	assert.NoDirExists(t, store.path("a"))
}

func TestARefusedDirectWriteGoesThroughTheCache(t *testing.T) {
	file, err := createNew(filepath.Join(t.TempDir(), "a"))
	require.NoError(t, err)
	defer file.Close()
	writer := directWriter{file: file, direct: setDirect(file, true) == nil}
	misaligned := bytes.Repeat([]byte("abc"), 2*alignment)[1:]
	require.NoError(t, writer.write(misaligned))
	data, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	assert.Equal(t, misaligned, data)
}
