package stored_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
)

type newPlace func(*testing.T) stored.Place

func onDisk(t *testing.T) stored.Place { return storedtest.Folder(t, t.TempDir()) }

func inS3(server *storagetest.S3) newPlace {
	return func(t *testing.T) stored.Place {
		key := stored.NewToken()
		at, err := storage.Parse("s3://" + server.Bucket + "/" + key)
		require.NoError(t, err)
		return stored.Place{Store: server.Open(t, key), Location: at}
	}
}

func TestCatalog(t *testing.T) {
	t.Run("disk", func(t *testing.T) { testCatalog(t, onDisk(t)) })
	t.Run("S3", func(t *testing.T) { testCatalog(t, inS3(storagetest.StartS3(t))(t)) })
}

func testCatalog(t *testing.T, place stored.Place) {
	ctx, places, nine := t.Context(), []stored.Place{place}, storedtest.ID(9)
	_, err := stored.Find(ctx, places, nil)
	require.ErrorContains(t, err, "there is no checkpoint at")

	foreign := []string{
		"notes.txt", "9/model.safetensors", "9/manifest.json", "9/" + nine.ManifestName() + ".bak", "9/x" + nine.ManifestName(),
		"9/" + nine.String() + ".mine.safetensors", "9/deeper/" + nine.ManifestName(), "best/" + nine.ManifestName(), "snapshot/2/" + nine.ManifestName(),
	}
	for _, name := range foreign {
		require.NoError(t, place.Store.Put(ctx, name, storage.Bytes("mine")))
	}
	for step, dir := range map[int64]string{9: "9", 10: "snapshot/1", 12: "12", 13: "13"} {
		storedtest.Save(t, place, dir, step, sample()...)
	}
	require.NoError(t, place.Store.Delete(ctx, "13/"+storedtest.ID(13).ManifestName()))

	all, err := stored.List(ctx, places)
	require.NoError(t, err)
	var dirs []string
	for _, found := range all {
		dirs = append(dirs, found.Dir)
		assert.Equal(t, found.Dir != "13", found.Committed())
	}
	assert.Equal(t, []string{"13", "12", "snapshot/1", "9"}, dirs)
	assert.Equal(t, "12", find(t, place).Dir)

	for _, found := range all {
		require.NoError(t, found.Remove(ctx))
		require.NoError(t, found.Remove(ctx), "it is already gone")
	}
	files, err := place.Store.List(ctx, "", 5)
	require.NoError(t, err)
	var left []string
	for _, file := range files {
		left = append(left, file.Name)
	}
	assert.ElementsMatch(t, foreign, left)
}

func TestFindTellsSavesInOneFolderApart(t *testing.T) {
	place := onDisk(t)
	for step := range int64(3) {
		storedtest.Save(t, place, "", step, sample()...)
	}
	require.NoError(t, place.Store.Delete(t.Context(), storedtest.ID(2).ManifestName()))
	assert.Equal(t, storedtest.ID(1), find(t, place).ID)

	folder, id := stored.SplitManifest(place.Location.Join(storedtest.ID(0).ManifestName()))
	assert.Equal(t, place.Location, folder)
	found, err := stored.Find(t.Context(), []stored.Place{place}, id)
	require.NoError(t, err)
	assert.Equal(t, storedtest.ID(0), found.ID)
	_, err = stored.Find(t.Context(), []stored.Place{place}, new(storedtest.ID(2)))
	assert.ErrorContains(t, err, "never finished")
}

func TestAnUnfinishedSaveAtTheTopHidesNoCheckpoint(t *testing.T) {
	place := onDisk(t)
	storedtest.Save(t, place, "1", 1, sample()...)
	storedtest.Save(t, place, "", 2, sample()...)
	require.NoError(t, place.Store.Delete(t.Context(), storedtest.ID(2).ManifestName()))
	assert.Equal(t, "1", find(t, place).Dir)
}
