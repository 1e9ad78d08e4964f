// Package storedtest makes checkpoints for tests, as ranks and their runners would.
package storedtest

import (
	"context"
	"encoding/json"
	"io/fs"
	"math/rand/v2"
	"path"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
)

// Rank is what one rank saves.
type Rank struct {
	Node    int
	Entries map[string]string // their JSON
	Tensors map[string]Tensor
}

// Tensor is a rank's array, with its bytes.
type Tensor struct {
	stored.Array
	Data   []byte
	Adapts bool
}

// Noise returns a tensor whose bytes follow from a seed.
func Noise(seed byte, kind string, itemBytes int64, shape ...int64) Tensor {
	t := Tensor{Array: stored.Array{Type: kind, ItemBytes: itemBytes, Shape: append([]int64{}, shape...)}}
	t.Data = make([]byte, t.Bytes())
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(t.Data) // cannot fail
	return t
}

// Shard cuts a part out of a whole tensor, in the plainest way, so that it can judge the real one.
func (t Tensor) Shard(offset, shape []int64) Tensor {
	part := t
	part.Shape, part.Whole, part.Offset, part.Data = shape, t.Shape, offset, []byte{}
	var cut func(axis int, data []byte)
	cut = func(axis int, data []byte) {
		if axis == len(shape) {
			part.Data = append(part.Data, data...)
			return
		}
		stride := int64(len(data)) / max(t.Shape[axis], 1)
		for i := range shape[axis] {
			cut(axis+1, data[(offset[axis]+i)*stride:][:stride])
		}
	}
	cut(0, t.Data)
	return part
}

// Plan returns a reader of the ranks' memory, and the node that should write each file.
func Plan(id stored.ID, step int64, ranks ...Rank) (_ stored.Reader, writers []int) {
	parts := make([]stored.Part, len(ranks))
	for i, rank := range ranks {
		parts[i] = stored.Part{Node: rank.Node, Entries: map[string]stored.Given{}, Tensors: map[string]stored.Held{}}
		for name, text := range rank.Entries {
			parts[i].Entries[name] = stored.Given{JSON: json.RawMessage(text)}
		}
		for name, t := range rank.Tensors {
			parts[i].Tensors[name] = stored.Held{Array: t.Array, Adapts: t.Adapts, Checksums: stored.Checksums(nil).Append(t.Data), Hash: xxhash.Sum64(t.Data)}
		}
	}
	m := &stored.Manifest{ID: id, Step: step, Created: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	writers = stored.Plan(m, parts)
	sources := map[*stored.Piece][]stored.Source{}
	for name, t := range m.Tensors {
		for _, p := range t.Pieces {
			holder := 0
			if len(p.Ranks) > 0 {
				holder = p.Ranks[0]
			}
			sources[p] = []stored.Source{memory{ranks[holder].Tensors[name].Data, p.At}}
		}
	}
	return stored.Reader{Manifest: m, Sources: func(p *stored.Piece) []stored.Source { return sources[p] }}, writers
}

type memory struct {
	data []byte
	at   int64
}

func (m memory) Describe(int) string { return "memory" }

func (m memory) ReadAt(_ context.Context, _ int, p []byte, offset int64) error {
	if copy(p, m.data[offset-m.at:]) < len(p) {
		return fs.ErrInvalid
	}
	return nil
}

// ID returns that of a claim's save.
func ID(sequence int64) stored.ID { return stored.ID{Epoch: 1, Sequence: sequence, Token: "testtest"} }

// Save writes a checkpoint, whose step is also its id's sequence.
func Save(t require.TestingT, place stored.Place, dir string, step int64, ranks ...Rank) *stored.Manifest {
	ctx := context.Background()
	reader, _ := Plan(ID(step), step, ranks...)
	m := reader.Manifest
	for number, file := range m.Files {
		require.NoError(t, place.Store.Put(ctx, path.Join(dir, file.Name), reader.Content(ctx, number)))
	}
	manifest, err := m.Encode()
	require.NoError(t, err)
	require.NoError(t, place.Store.Put(ctx, path.Join(dir, m.ID.ManifestName()), storage.Bytes(manifest)))
	return m
}

// Folder opens a folder on a disk.
func Folder(t require.TestingT, dir string) stored.Place {
	at, err := storage.Parse(dir)
	require.NoError(t, err)
	store, err := at.Open(storage.Environment{})
	require.NoError(t, err)
	return stored.Place{Store: store, Location: at}
}

// Buffer is a fixed stretch of memory to fill.
type Buffer []byte

// WriteAt implements io.WriterAt. It panics on a write that does not fit.
func (b Buffer) WriteAt(p []byte, offset int64) (int, error) {
	return copy(b[offset:][:len(p):len(p)], p), nil
}

// Load returns the bytes that a rank would get for an array.
func Load(r stored.Reader, name string, l stored.Loader, want stored.Array) ([]byte, error) {
	pieces, err := r.Manifest.Cover(name, l, want)
	if err != nil {
		return nil, err
	}
	into := make(Buffer, want.Bytes())
	return into, r.Fill(context.Background(), []stored.Transfer{{Want: want, Pieces: pieces, Into: into}})
}
