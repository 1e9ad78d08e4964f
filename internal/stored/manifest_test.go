package stored_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
)

// sample has every form of tensor. It is what testdata/version-1 holds, so it must not change.
func sample() []rank {
	counting := func(first byte, kind string, itemBytes int64, shape ...int64) tensor {
		t := storedtest.Noise(0, kind, itemBytes, shape...)
		for i := range t.Data {
			t.Data[i] = first + byte(i)
		}
		return t
	}
	ranks := make([]rank, 2)
	for i := range ranks {
		buffer := counting(byte(100+i), "int64", 8)
		buffer.Adapts = true
		ranks[i] = rank{Node: i, Entries: map[string]string{
			"model": `{"module":[["weight",{"tensor":"model/weight"}],["bias",{"tensor":"model/bias"}],["seen",{"tensor":"model/seen"}]]}`,
			"odd":   `{"tuple":[{"array":"odd/0"},{"array":"odd/1"}]}`,
			"place": []string{"10", "null"}[i],
		}, Tensors: tensors{
			"model/weight": counting(0, "float32", 4, 2, 4).Shard([]int64{0, 2 * int64(i)}, []int64{2, 2}),
			"model/bias":   counting(50, "bfloat16", 2, 3),
			"model/seen":   buffer,
			"odd/0":        counting(150, "complex128", 16, 1),
			"odd/1":        counting(0, "uint8", 1, 0, 3),
		}}
	}
	return ranks
}

// Never write this fixture anew: users have files like it.
func TestVersion1OpensForEver(t *testing.T) {
	found, err := stored.Find(t.Context(), []stored.Place{storedtest.Folder(t, "testdata/version-1")}, nil)
	require.NoError(t, err)
	m, flaws, err := found.Verify(t.Context(), func(int) {})
	require.NoError(t, err)
	require.Empty(t, flaws)
	assert.EqualValues(t, 7, m.Step)
	for i, saved := range sample() {
		loader := stored.Loader{Rank: i, Ranks: 2}
		for name, want := range saved.Entries {
			value, err := m.Value(name, loader)
			require.NoError(t, err)
			assert.JSONEq(t, want, string(value.JSON))
		}
		for name, want := range saved.Tensors {
			data, err := storedtest.Load(found.Reader(m), name, loader, want.Array)
			require.NoError(t, err)
			assert.Equal(t, want.Data, data, name)
		}
	}
	for number, file := range m.Files {
		want, err := os.ReadFile(filepath.Join("testdata/version-1/7", file.Name))
		require.NoError(t, err)
		data, err := io.ReadAll(found.Reader(m).Content(t.Context(), number).Section(0, file.Bytes))
		require.NoError(t, err)
		assert.Equal(t, want, data, "it can be mirrored")
	}
}

func encodeSample(t testing.TB, change func(*stored.Manifest)) []byte {
	reader, _ := storedtest.Plan(storedtest.ID(7), 7, sample()...)
	change(reader.Manifest)
	data, err := reader.Manifest.Encode()
	require.NoError(t, err)
	return data
}

func TestDecodeRefusesNonsenseUnderAGoodChecksum(t *testing.T) {
	bias := func(m *stored.Manifest) *stored.Piece { return m.Tensors["model/bias"].Pieces[0] }
	for message, change := range map[string]func(*stored.Manifest){
		"not a checkpoint's":     func(m *stored.Manifest) { m.Format = "other" },
		"no ranks":               func(m *stored.Manifest) { m.Ranks = 0 },
		"cannot be one of its":   func(m *stored.Manifest) { m.Files[0].Name = "../" + m.Files[0].Name },
		"twice":                  func(m *stored.Manifest) { m.Files[1].Name = m.Files[0].Name },
		"no checksum covers":     func(m *stored.Manifest) { m.Files[0].Bytes++ },
		"overlap or leave a gap": func(m *stored.Manifest) { m.Tensors["again"] = m.Tensors["model/bias"] },
		"outside its file":       func(m *stored.Manifest) { bias(m).File = 9 },
		"lacks its checksums":    func(m *stored.Manifest) { bias(m).Checksums = nil },
		"no array of shape":      func(m *stored.Manifest) { bias(m).Shape = []int64{1 << 40, 1 << 40} },
		"does not lie within":    func(m *stored.Manifest) { m.Tensors["model/weight"].Pieces[1].Offset[1]++ },
		"not of the form":        func(m *stored.Manifest) { m.Tensors["model/seen"].Form = stored.Common },
	} {
		_, err := stored.Decode(encodeSample(t, change))
		assert.ErrorContains(t, err, message)
		assert.True(t, stored.IsDamage(err), message)
	}
}

func TestALaterVersionIsNotDamage(t *testing.T) {
	_, err := stored.Decode(encodeSample(t, func(m *stored.Manifest) { m.Version++ }))
	require.ErrorContains(t, err, "format version 2")
	assert.False(t, stored.IsDamage(err))
}

func TestContentRefusesAHeaderThatItWouldNotWrite(t *testing.T) {
	reader, _ := storedtest.Plan(storedtest.ID(7), 7, sample()...)
	reader.Manifest.Files[0].Header[0]++
	_, err := io.ReadAll(reader.Content(t.Context(), 0).Section(0, 1))
	require.ErrorContains(t, err, "another release")
}

func FuzzDecode(f *testing.F) {
	planned, _ := storedtest.Plan(storedtest.ID(7), 7, sample()...)
	var all files
	for number, file := range planned.Manifest.Files {
		data, err := io.ReadAll(planned.Content(f.Context(), number).Section(0, file.Bytes))
		require.NoError(f, err)
		all = append(all, data)
	}
	f.Add(encodeSample(f, func(*stored.Manifest) {})[stored.SealBytes:], uint8(1))
	f.Fuzz(func(t *testing.T, unsealed []byte, rank uint8) {
		_, _ = stored.Decode(unsealed)
		m, err := stored.Decode(stored.Seal(unsealed))
		if err != nil {
			return
		}
		reader, loader := all.reader(m), stored.Loader{Rank: int(rank) % m.Ranks, Ranks: m.Ranks}
		_ = reader.CheckHeaders(t.Context())
		for name := range m.Entries {
			_, _ = m.Value(name, loader)
		}
		for name, saved := range m.Tensors { // a shard is no larger than the checksums that the input has for it
			for _, p := range saved.Pieces {
				_, _ = storedtest.Load(reader, name, loader, p.Array)
				_, _ = storedtest.Load(reader, name, loader, p.Unsharded())
			}
		}
		for number, file := range m.Files {
			_, _ = io.Copy(io.Discard, reader.Content(t.Context(), number).Section(0, file.Bytes))
		}
		again, err := m.Encode()
		require.NoError(t, err)
		_, err = stored.Decode(again)
		require.NoError(t, err)
	})
}
