package filetool_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
)

var (
	largeFile = storedtest.Noise(1, "uint8", 1, 3*stored.BlockBytes)
	smallFile = storedtest.Noise(2, "uint8", 1, 10)
)

// carrying returns a checkpoint in which rank 1 has the file ckpt/model, with these rows of weights, and rank 0 another.
func carrying(t *testing.T, otherName, rows string) filetool.Path {
	names := fmt.Sprintf(`{"dict":[["ckpt/model",{"array":"large"}],[%q,{"array":"small"}]]}`, otherName)
	all := func(file storedtest.Tensor) storedtest.Tensor { return file.Shard([]int64{0}, file.Shape) }
	none := func(file storedtest.Tensor) storedtest.Tensor { return file.Shard([]int64{0}, []int64{0}) }
	return saved(t,
		rank{Entries: entries{"__files__": names, "__weights__": "[]"}, Tensors: tensors{"large": none(largeFile), "small": all(smallFile)}},
		rank{Entries: entries{"__files__": names, "__weights__": rows}, Tensors: tensors{"large": all(largeFile), "small": none(smallFile)}})
}

func TestExportCutsTheWeightsOutOfAFrameworksFiles(t *testing.T) {
	const across = stored.BlockBytes - 5
	rows := fmt.Sprintf(`[["ckpt/model","w","F32",[2,3],%d],["ckpt/model","count","int64",[],7],["ckpt/model","none","F32",[0],9]]`, across)
	all, _, err := export(t, carrying(t, "ckpt/rng", rows), filetool.Choice{})
	require.NoError(t, err)
	assert.Equal(t, stored.Array{Type: "float32", ItemBytes: 4, Shape: []int64{2, 3}}, all["w"].Array)
	assert.Equal(t, largeFile.Data[across:][:24], all["w"].Data)
	assert.Equal(t, largeFile.Data[7:][:8], all["count"].Data)
	assert.Len(t, all, 3)

	for rows, message := range map[string]string{
		`[]`:                                   "get its files with --files",
		`[["ckpt/rng","w","F32",[3],0]]`:       `the tensor "w" in ckpt/rng`,
		`[["ckpt/rng","w","F32",[-1],0]]`:      `the tensor "w" in ckpt/rng`,
		`[["missing","w","F32",[1],0]]`:        `the tensor "w" in missing`,
		`[["ckpt/rng","w","complex128",[],0]]`: "cannot be exported",
	} {
		_, _, err := export(t, carrying(t, "ckpt/rng", rows), filetool.Choice{})
		assert.ErrorContains(t, err, message, rows)
	}
}

func TestAFrameworksFilesComeBackAndReplaceNothing(t *testing.T) {
	from, folder := carrying(t, "ckpt/nested/rng", "[]"), filepath.Join(t.TempDir(), "new")
	done, err := filetool.ExportFiles(t.Context(), from, folder, &watcher{})
	require.NoError(t, err)
	assert.Equal(t, filetool.Unpacked{Step: 5, Path: filepath.Join(folder, "ckpt"), Bytes: largeFile.Bytes() + smallFile.Bytes()}, done)
	for name, want := range (tensors{"model": largeFile, "nested/rng": smallFile}) {
		content, err := os.ReadFile(filepath.Join(done.Path, name))
		require.NoError(t, err)
		assert.Equal(t, want.Data, content)
	}

	_, err = filetool.ExportFiles(t.Context(), from, folder, &watcher{})
	assert.ErrorIs(t, err, fs.ErrExist)
	_, err = filetool.ExportFiles(t.Context(), carrying(t, "../../escaped", "[]"), folder, &watcher{})
	assert.ErrorContains(t, err, "would lie outside its folder")
	_, err = filetool.ExportFiles(t.Context(), saved(t, smallModel()), folder, &watcher{})
	assert.ErrorContains(t, err, "not saved by a framework's callback")
	left, _ := os.ReadDir(folder)
	assert.Len(t, left, 1)
}
