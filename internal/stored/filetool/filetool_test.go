package filetool_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/safetensors"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
	"github.com/rankyard/rankyard/internal/testkit"
)

type (
	rank    = storedtest.Rank
	entries = map[string]string
	tensors = map[string]storedtest.Tensor
)

type watcher struct {
	notices []string
	left    atomic.Int64
	onRead  func(left int64)
}

func (w *watcher) Notify(notice string) { w.notices = append(w.notices, notice) }

func (w *watcher) Begin(total int64) (func(int), func()) {
	w.left.Store(total)
	return func(n int) {
		if left := w.left.Add(-int64(n)); w.onRead != nil {
			w.onRead(left)
		}
	}, func() {}
}

func pathOf(places ...stored.Place) filetool.Path { return filetool.Path{Places: places} }

func newFolder(t *testing.T) stored.Place { return storedtest.Folder(t, t.TempDir()) }

func saved(t *testing.T, ranks ...rank) filetool.Path {
	place := newFolder(t)
	storedtest.Save(t, place, "5", 5, ranks...)
	return pathOf(place)
}

func module(keys ...string) string {
	var pairs []string
	for _, key := range keys {
		pairs = append(pairs, fmt.Sprintf(`[%q,{"tensor":%[1]q}]`, key))
	}
	return `{"module":[` + strings.Join(pairs, ",") + `]}`
}

func small(seed byte) storedtest.Tensor { return storedtest.Noise(seed, "float32", 4, 2) }

func smallModel() rank {
	return rank{Entries: entries{"model": module("w")}, Tensors: tensors{"w": small(1)}}
}

func export(t *testing.T, from filetool.Path, choice filetool.Choice) (_ tensors, notices []string, _ error) {
	out, w := filepath.Join(t.TempDir(), "out"), &watcher{}
	if _, err := filetool.Export(t.Context(), from, out, choice, w); err != nil {
		left, _ := os.ReadDir(filepath.Dir(out))
		assert.Empty(t, left)
		return nil, nil, err
	}
	assert.Zero(t, w.left.Load())
	data, err := os.ReadFile(out)
	require.NoError(t, err)
	header, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"format": "pt"}, header.Metadata)
	all := tensors{}
	for _, x := range header.Tensors {
		all[x.Name] = storedtest.Tensor{Array: stored.Array{Type: x.Type.Name, ItemBytes: x.Type.Bytes, Shape: x.Shape}, Data: data[x.At:][:x.Bytes()]}
	}
	return all, w.notices, nil
}

func safetensorsFile(all tensors) string {
	var laid []safetensors.Tensor
	for name, x := range all {
		kind, _ := safetensors.TypeNamed(x.Type)
		laid = append(laid, safetensors.Tensor{Name: name, Type: kind, Shape: x.Shape})
	}
	data, _ := safetensors.Lay(laid, nil)
	for _, x := range laid {
		data = append(data, all[x.Name].Data...)
	}
	return string(data)
}

func TestExportJoinsShardsAndTakesRank0sBuffers(t *testing.T) {
	weight, ranks := storedtest.Noise(1, "bfloat16", 2, 3, 4), make([]rank, 2)
	for i := range ranks {
		buffer := small(byte(i))
		buffer.Adapts = true
		ranks[i] = rank{
			Entries: entries{"model": fmt.Sprintf(`{"module":[["a.weight",{"tensor":"w"}],["mean",{"tensor":"m"}],["_extra_state",%d]]}`, i)},
			Tensors: tensors{"w": weight.Shard([]int64{0, 2 * int64(i)}, []int64{3, 2}), "m": buffer},
		}
	}
	all, notices, err := export(t, saved(t, ranks...), filetool.Choice{})
	require.NoError(t, err)
	assert.Equal(t, tensors{"a.weight": weight, "mean": small(0)}, all)
	assert.Equal(t, []string{"taking rank 0's of the buffers that differ between ranks: mean", "leaving out what is not a tensor: _extra_state"}, notices)
}

func TestExportNeedsARankForWhatDiffers(t *testing.T) {
	from := saved(t,
		rank{Entries: entries{"model": module("w"), "stage": module("a")}, Tensors: tensors{"w": small(0), "a": small(2)}},
		rank{Entries: entries{"model": module("w"), "stage": module("b")}, Tensors: tensors{"w": small(1), "b": small(3)}})
	_, _, err := export(t, from, filetool.Choice{})
	assert.ErrorContains(t, err, `the tensor "w" differs between ranks`)
	_, _, err = export(t, from, filetool.Choice{Entry: "stage"})
	assert.ErrorContains(t, err, `different tensors in the entry "stage"`)
	_, _, err = export(t, from, filetool.Choice{Rank: new(2)})
	assert.ErrorContains(t, err, "there is no rank 2")
	for entry, want := range map[string]tensors{"model": {"w": small(1)}, "stage": {"b": small(3)}} {
		all, _, err := export(t, from, filetool.Choice{Entry: entry, Rank: new(1)})
		require.NoError(t, err)
		assert.Equal(t, want, all)
	}
}

func TestExportChoosesAnEntry(t *testing.T) {
	held := tensors{"a": small(1), "b": small(2), "wide": storedtest.Noise(1, "complex128", 16)}
	for _, c := range []struct {
		entries        entries
		entry, message string
		want           tensors
	}{
		{entries: entries{"model": module("a"), "ema": module("b")}, want: tensors{"a": small(1)}},
		{entries: entries{"model": module("a"), "ema": module("b")}, entry: "ema", want: tensors{"b": small(2)}},
		{entries: entries{"net": module("a"), "x": `{"tensor":"b"}`}, want: tensors{"a": small(1)}},
		{entries: entries{"x": `{"tensor":"a"}`, "y": `{"array":"b"}`, "__random__": "1"}, want: tensors{"x": small(1), "y": small(2)}},
		{entries: entries{"x": `{"tensor":"a"}`, "epoch": "1"}, message: "--entry; the checkpoint has: epoch, x"},
		{entries: entries{"g": module("a"), "d": module("b")}, message: "it has: d, g", entry: "typo"},
		{entries: entries{"g": module("a"), "d": module("b")}, message: "has: d, g"},
		{entries: entries{"model": "1"}, message: "has no tensors"},
		{entries: entries{"model": module("a", "a")}, message: "which is taken"},
		{entries: entries{"model": module("lost")}, message: `no tensor "lost"`},
		{entries: entries{"model": module("wide")}, message: "complex128"},
	} {
		all, _, err := export(t, saved(t, rank{Entries: c.entries, Tensors: held}), filetool.Choice{Entry: c.entry})
		if assert.Equal(t, c.want, all, err); c.message != "" {
			assert.ErrorContains(t, err, c.message)
		}
	}
}

func TestAFailedExportLeavesTheOldFile(t *testing.T) {
	place, folder := newFolder(t), t.TempDir()
	m := storedtest.Save(t, place, "", 1, smallModel())
	data := place.Describe(m.Files[0].Name)
	require.NoError(t, os.Truncate(data, m.Files[0].Bytes-1))
	testkit.WriteFiles(t, folder, map[string]string{"out": "old"})
	for out, message := range map[string]string{
		folder + "/out": "is cut short", folder: "not a plain file", data: "a checkpoint's own files", folder + "/no/out": "cannot write " + folder + "/no/out:",
	} {
		_, err := filetool.Export(t.Context(), pathOf(place), out, filetool.Choice{}, &watcher{})
		assert.ErrorContains(t, err, message)
	}
	left, err := storedtest.Folder(t, folder).Store.List(t.Context(), "", 1)
	require.NoError(t, err)
	assert.Equal(t, []storage.File{{Name: "out", Size: 3}}, left)
}

func TestAnImportVerifiesAndExportsAsItCame(t *testing.T) {
	want, folder := tensors{
		"big": storedtest.Noise(1, "bfloat16", 2, 5, stored.BlockBytes+1), "scalar": storedtest.Noise(2, "int64", 8), "empty": storedtest.Noise(3, "bool", 1, 0),
	}, t.TempDir()
	testkit.WriteFiles(t, folder, map[string]string{"in": safetensorsFile(want)})
	check := func(t *testing.T, text string, env storage.Environment) {
		at, err := storage.Parse(text)
		require.NoError(t, err)
		path, err := filetool.Open(at, env)
		require.NoError(t, err)
		_, err = filetool.Import(t.Context(), folder+"/in", path, "net", 3, &watcher{})
		require.NoError(t, err)
		_, err = filetool.Import(t.Context(), folder+"/in", path, "net", 3, &watcher{})
		require.ErrorContains(t, err, "already has a checkpoint")

		w := &watcher{}
		verdicts, err := filetool.Verify(t.Context(), path, w)
		require.NoError(t, err)
		require.Len(t, verdicts, 1)
		assert.Equal(t, []any{filetool.Intact, int64(3), int64(0)}, []any{verdicts[0].State, *verdicts[0].Step, verdicts[0].ID.Epoch})
		assert.Zero(t, w.left.Load())
		all, _, err := export(t, path, filetool.Choice{})
		require.NoError(t, err)
		assert.True(t, assert.ObjectsAreEqual(want, all))

		require.NoError(t, filetool.Remove(t.Context(), at, env, verdicts[0].ID))
		_, err = filetool.Verify(t.Context(), path, w)
		assert.ErrorContains(t, err, "there is no checkpoint")
	}
	t.Run("node", func(t *testing.T) { check(t, "nodes:a/b", storage.Environment{NodeStorage: t.TempDir()}) })
	t.Run("S3", func(t *testing.T) {
		server := storagetest.StartS3(t)
		check(t, "s3://"+server.Bucket+"/a", storage.Environment{Variables: server.Variables()})
	})
}

func TestImportFollowsAnIndex(t *testing.T) {
	folder := t.TempDir()
	testkit.WriteFiles(t, folder, map[string]string{
		"1": safetensorsFile(tensors{"a": small(1)}), "2": safetensorsFile(tensors{"b": small(2)}), "3": safetensorsFile(tensors{"a": small(3)}),
		"bin": "PK\x03\x04", "none": safetensorsFile(nil), "config": `{"layers": 2}`,
		"index":   `{"metadata": {}, "weight_map": {"a": "1", "b": "2"}}`,
		"twice":   `{"weight_map": {"a": "1", "b": "3"}}`,
		"lacking": `{"weight_map": {"a": "1", "b": "1"}}`,
		"outside": `{"weight_map": {"a": "../1"}}`,
		"pickles": `{"weight_map": {"a": "bin"}}`,
	})
	to := pathOf(newFolder(t))
	for name, message := range map[string]string{
		"twice": `have the tensor "a"`, "lacking": `lacks the tensor "b"`, "outside": "outside its folder",
		"pickles": "bin: it is a zip archive", "config": "no weight_map", "none": "has no tensors", ".": "not a plain file",
	} {
		_, err := filetool.Import(t.Context(), filepath.Join(folder, name), to, "model", 0, &watcher{})
		assert.ErrorContains(t, err, message)
	}
	_, err := filetool.Import(t.Context(), filepath.Join(folder, "index"), to, "model", 0, &watcher{})
	require.NoError(t, err)
	all, _, err := export(t, to, filetool.Choice{})
	require.NoError(t, err)
	assert.Equal(t, tensors{"a": small(1), "b": small(2)}, all)
}

func TestAnInterruptedImportLeavesNothing(t *testing.T) {
	folder, to := t.TempDir(), t.TempDir()
	testkit.WriteFiles(t, folder, map[string]string{"in": safetensorsFile(tensors{"a": small(1)})})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := filetool.Import(ctx, folder+"/in", pathOf(storedtest.Folder(t, to)), "model", 0, &watcher{onRead: func(left int64) {
		if left == 0 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	left, _ := os.ReadDir(to)
	assert.Empty(t, left)
}

func TestVerifyJudgesEachSaveInAJobsFolder(t *testing.T) {
	place := newFolder(t)
	var damaged string
	for step := range int64(4) {
		m := storedtest.Save(t, place, fmt.Sprint(step), step, smallModel())
		if step == 1 {
			damaged = place.Describe("1/" + m.Files[0].Name)
		}
	}
	require.NoError(t, os.Remove(damaged))
	require.NoError(t, os.Remove(place.Describe("3/"+storedtest.ID(3).ManifestName())))
	removeOldest := func(int64) {
		assert.NoError(t, filetool.Remove(t.Context(), place.Location.Join("0"), storage.Environment{}, storedtest.ID(0)))
	}
	verdicts, err := filetool.Verify(t.Context(), pathOf(place), &watcher{onRead: removeOldest})
	require.NoError(t, err)
	var states []filetool.State
	for _, v := range verdicts {
		states = append(states, v.State)
	}
	assert.Equal(t, []filetool.State{filetool.Unfinished, filetool.Intact, filetool.Damaged, filetool.Unfinished}, states)
	assert.Equal(t, []filetool.Problem{{File: damaged, Message: damaged + " is missing"}}, verdicts[2].Problems)

	_, err = filetool.Verify(t.Context(), pathOf(storedtest.Folder(t, place.Describe("3"))), &watcher{})
	assert.ErrorContains(t, err, "never finished")
}

func TestVerifyMissesALostMirror(t *testing.T) {
	home, mirror := newFolder(t), newFolder(t)
	home.Node, mirror.Node = "home", "mirror"
	m := storedtest.Save(t, home, "", 1, smallModel())
	verdicts, err := filetool.Verify(t.Context(), filetool.Path{Places: []stored.Place{home, mirror}, ID: &m.ID}, &watcher{})
	require.NoError(t, err)
	require.Equal(t, filetool.Damaged, verdicts[0].State)
	assert.Contains(t, verdicts[0].Problems[0].Message, "on mirror is missing")
}

func TestRemoveTakesOnlyItsOwnSave(t *testing.T) {
	place := newFolder(t)
	remove := func(step int64) {
		require.NoError(t, filetool.Remove(t.Context(), place.Location.Join("5"), storage.Environment{}, storedtest.ID(step)))
	}
	storedtest.Save(t, place, "5", 1, smallModel())
	require.NoError(t, place.Store.Put(t.Context(), "5/notes", storage.Bytes("mine")))
	before, err := place.Store.List(t.Context(), "", 2)
	require.NoError(t, err)
	storedtest.Save(t, place, "5", 2, smallModel())
	remove(2)
	remove(2)
	after, err := place.Store.List(t.Context(), "", 2)
	require.NoError(t, err)
	assert.Equal(t, before, after)

	require.NoError(t, os.Remove(place.Describe("5/notes")))
	remove(1)
	assert.NoDirExists(t, place.Describe("5"))
	remove(1)
}
