package stored_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
)

func find(t *testing.T, places ...stored.Place) stored.Found {
	found, err := stored.Find(t.Context(), places, nil)
	require.NoError(t, err)
	return found
}

func damagedFiles(t *testing.T, found stored.Found) (names []string) {
	_, flaws, err := found.Verify(t.Context(), func(int) {})
	require.NoError(t, err)
	for _, flaw := range flaws {
		require.True(t, stored.IsDamage(flaw.Err), flaw.Err)
		require.ErrorContains(t, flaw.Err, flaw.File)
		names = append(names, flaw.File)
	}
	return names
}

func flip(t *testing.T, name string, at int64) {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	var one [1]byte
	_, err = file.ReadAt(one[:], at)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte{one[0] ^ 1<<(at%8)}, at)
	require.NoError(t, err)
}

func TestVerifyFindsAnyFlippedByte(t *testing.T) {
	place := storedtest.Folder(t, t.TempDir())
	storedtest.Save(t, place, "", 7, sample()...)
	found := find(t, place)
	for name, size := range found.Copies[0].Sizes {
		for at := range size {
			flip(t, place.Describe(name), at)
			require.Equal(t, []string{place.Describe(name)}, damagedFiles(t, found), "byte %d", at)
			flip(t, place.Describe(name), at)
		}
	}
	assert.Empty(t, damagedFiles(t, found))
}

func TestVerifyFindsFlipsAtTheEdgesOfBlocks(t *testing.T) {
	place := storedtest.Folder(t, t.TempDir())
	m := storedtest.Save(t, place, "", 1, rank{Tensors: tensors{"t": storedtest.Noise(1, "uint8", 1, 5*stored.BlockBytes+1)}})
	name := place.Describe(m.Files[0].Name)
	for edge := m.Files[0].HeaderBytes; edge < m.Files[0].Bytes; edge += stored.BlockBytes {
		for _, at := range []int64{edge - 1, edge} {
			flip(t, name, at)
			require.Equal(t, []string{name}, damagedFiles(t, find(t, place)), "byte %d", at)
			flip(t, name, at)
		}
	}
}

func TestVerifyNamesEveryFileThatIsMissingShortOrLong(t *testing.T) {
	place := storedtest.Folder(t, t.TempDir())
	m := storedtest.Save(t, place, "", 7, sample()...)
	names := []string{place.Describe(m.Files[0].Name), place.Describe(m.Files[1].Name), place.Describe(m.Files[2].Name)}
	require.NoError(t, os.Remove(names[0]))
	require.NoError(t, os.Truncate(names[1], m.Files[1].Bytes-1))
	require.NoError(t, os.Truncate(names[2], m.Files[2].Bytes+1))
	assert.Equal(t, names, damagedFiles(t, find(t, place)))
	assert.True(t, stored.IsDamage(find(t, place).CheckSizes(m)))
}

func TestASecondCopyMendsTheFirst(t *testing.T) {
	home, mirror := storedtest.Folder(t, t.TempDir()), storedtest.Folder(t, t.TempDir())
	saved := storedtest.Noise(1, "uint8", 1, 100)
	storedtest.Save(t, home, "1", 1, rank{Tensors: tensors{"t": saved}})
	m := storedtest.Save(t, mirror, "1", 1, rank{Tensors: tensors{"t": saved}})
	data, manifest := filepath.Join("1", m.Files[0].Name), filepath.Join("1", m.ID.ManifestName())
	flip(t, home.Describe(data), m.Files[0].Bytes-1)
	flip(t, home.Describe(manifest), 40)

	found := find(t, home, mirror)
	m, err := found.Manifest(t.Context())
	require.NoError(t, err)
	var mended error
	reader := found.Reader(m)
	reader.Mended = func(damage error) { mended = damage }
	loaded, err := storedtest.Load(reader, "t", stored.Loader{Ranks: 1}, saved.Array)
	require.NoError(t, err)
	assert.Equal(t, saved.Data, loaded)
	assert.ErrorContains(t, mended, home.Describe(data))
	assert.Equal(t, []string{home.Describe(manifest), home.Describe(data)}, damagedFiles(t, found), "verify is not fooled")

	flip(t, mirror.Describe(data), m.Files[0].Bytes-2)
	_, err = storedtest.Load(reader, "t", stored.Loader{Ranks: 1}, saved.Array)
	assert.True(t, stored.IsDamage(err))
}
