package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
)

func checkpointsInTest(t *testing.T, args ...string) (stdout, stderr string, _ error) {
	var out, notices strings.Builder
	root := (&app{Console: &console.Console{Out: &out, Err: &notices}}).root()
	root.SetArgs(append([]string{"checkpoints"}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), notices.String(), err
}

func withoutCluster(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("RANKYARD_HOME", t.TempDir())
	t.Setenv("RANKYARD_SERVER", "")
	t.Setenv(nodeStorageVariable, "")
}

func saveOneTensor(t *testing.T, folder string) *stored.Manifest {
	return storedtest.Save(t, storedtest.Folder(t, folder), "", 5, storedtest.Rank{
		Entries: map[string]string{"w": `{"tensor":"w"}`}, Tensors: map[string]storedtest.Tensor{"w": storedtest.Noise(1, "float32", 4, 2)},
	})
}

func TestTheFileToolsNeedNoServer(t *testing.T) {
	withoutCluster(t)
	t.Setenv(nodeStorageVariable, "node")
	m := saveOneTensor(t, "run@5")
	for _, args := range [][]string{
		{"export", "run@5", "out"}, {"import", "out", "nodes:new", "--step", "3"}, {"verify", "node/new"}, {"export", "nodes:new", "again"},
	} {
		_, _, err := checkpointsInTest(t, args...)
		require.NoError(t, err, args)
	}
	_, _, err := checkpointsInTest(t, "verify", "other@5")
	assert.ErrorIs(t, err, errLocalClusterDown)

	damaged := filepath.Join("run@5", m.Files[0].Name)
	require.NoError(t, os.Truncate(damaged, 9))
	out, notices, err := checkpointsInTest(t, "verify", "run@5", "--json")
	assert.ErrorIs(t, err, errReported)
	assert.Contains(t, notices, damaged)
	assert.Contains(t, out, `"damaged"`)

	_, _, err = checkpointsInTest(t, "remove", "run@5", m.ID.String())
	require.NoError(t, err)
	assert.NoDirExists(t, "run@5")
}

func TestLocalNodesFoldersAreOpenedDirectly(t *testing.T) {
	c := cluster{home: t.TempDir()}
	m := saveOneTensor(t, filepath.Join(c.home, "local/local-1/storage/run/5"))
	manifest, err := storage.Parse("nodes:run/5/" + m.ID.ManifestName())
	require.NoError(t, err)
	at, err := c.openOnLocalNodes(manifest, []string{"local-0", "local-1"})
	require.NoError(t, err)
	_, err = filetool.Export(t.Context(), at, filepath.Join(c.home, "out"), filetool.Choice{}, progressBar{&console.Console{}})
	assert.NoError(t, err)
}
