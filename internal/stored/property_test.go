package stored_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/safetensors"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
	"github.com/rankyard/rankyard/internal/testkit"
)

type (
	rank    = storedtest.Rank
	tensor  = storedtest.Tensor
	tensors = map[string]tensor
)

// files are a checkpoint's, in memory.
type files [][]byte

func (f files) Describe(file int) string { return fmt.Sprint("file ", file) }

func (f files) ReadAt(_ context.Context, file int, p []byte, offset int64) error {
	if file >= len(f) || offset+int64(len(p)) > int64(len(f[file])) {
		return io.ErrUnexpectedEOF
	}
	copy(p, f[file][offset:])
	return nil
}

func (f files) reader(m *stored.Manifest) stored.Reader {
	return stored.Reader{Manifest: m, Sources: func(*stored.Piece) []stored.Source { return []stored.Source{f} }}
}

// roundTrip stores the ranks' state, writing each file in two sections, and opens it again.
func roundTrip(t *rapid.T, ranks []rank) stored.Reader {
	planned, _ := storedtest.Plan(storedtest.ID(1), 1, ranks...)
	var all files
	for number, file := range planned.Manifest.Files {
		content, cut := planned.Content(t.Context(), number), rapid.Int64Range(0, file.Bytes).Draw(t, "section")
		data := make([]byte, content.Size())
		_, err := io.ReadFull(io.MultiReader(content.Section(0, cut), content.Section(cut, file.Bytes-cut)), data)
		require.NoError(t, err)
		_, err = safetensors.Read(bytes.NewReader(data), file.Bytes)
		require.NoError(t, err)
		all = append(all, data)
	}
	encoded, err := planned.Manifest.Encode()
	require.NoError(t, err)
	m, err := stored.Decode(encoded)
	require.NoError(t, err)
	require.NoError(t, all.reader(m).CheckHeaders(t.Context()))
	return all.reader(m)
}

func drawTensor(t *rapid.T, shape []int64) tensor {
	kind := rapid.SampledFrom([]stored.Array{
		{Type: "uint8", ItemBytes: 1}, {Type: "bfloat16", ItemBytes: 2}, {Type: "int64", ItemBytes: 8},
		{Type: "complex128", ItemBytes: 16}, {Type: "S3", ItemBytes: 3},
	}).Draw(t, "type")
	return storedtest.Noise(rapid.Byte().Draw(t, "seed"), kind.Type, kind.ItemBytes, shape...)
}

func drawSmall(t *rapid.T) tensor {
	return drawTensor(t, rapid.SliceOfN(rapid.Int64Range(0, 6), 0, 4).Draw(t, "shape"))
}

// drawShards cuts a tensor along any axes into so many shards, of which some may be empty.
func drawShards(t *rapid.T, whole tensor, count int) []tensor {
	type box struct{ offset, shape []int64 }
	boxes := []box{{make([]int64, len(whole.Shape)), slices.Clone(whole.Shape)}}
	for len(boxes) < count {
		first := boxes[rapid.IntRange(0, len(boxes)-1).Draw(t, "box")]
		second := box{slices.Clone(first.offset), slices.Clone(first.shape)}
		if len(whole.Shape) > 0 {
			axis := rapid.IntRange(0, len(whole.Shape)-1).Draw(t, "axis")
			cut := rapid.Int64Range(0, first.shape[axis]).Draw(t, "cut")
			if rapid.Bool().Draw(t, "near the middle") { // rapid prefers small numbers
				cut = (cut + first.shape[axis]/2) % (first.shape[axis] + 1)
			}
			first.shape[axis], second.offset[axis], second.shape[axis] = cut, second.offset[axis]+cut, second.shape[axis]-cut
		}
		boxes = append(boxes, second)
	}
	var shards []tensor
	for _, b := range boxes {
		shards = append(shards, whole.Shard(b.offset, b.shape))
	}
	return shards
}

func drawWorld(t *rapid.T, most int) []rank {
	ranks, perNode := make([]rank, rapid.IntRange(1, most).Draw(t, "ranks")), rapid.IntRange(1, 3).Draw(t, "per node")
	for i := range ranks {
		ranks[i] = rank{Node: i / perNode, Tensors: tensors{}}
	}
	return ranks
}

// deal gives each rank a shard, with replicas if there are fewer shards than ranks, or else the whole.
func deal(t *rapid.T, ranks []rank, name string, whole tensor) {
	shards := []tensor{whole}
	if count := rapid.IntRange(0, len(ranks)).Draw(t, "replicas"); count < len(ranks) {
		shards = drawShards(t, whole, len(ranks)-count)
	}
	for i := range ranks {
		ranks[i].Tensors[name] = shards[i%len(shards)]
	}
}

func requireResharding(t *rapid.T, wholes tensors, mostRanks int) {
	savers, loaders := drawWorld(t, mostRanks), drawWorld(t, mostRanks)
	var total int64
	for _, name := range []string{"a", "b", safetensors.MetadataKey} {
		if whole, has := wholes[name]; has {
			deal(t, savers, name, whole)
			deal(t, loaders, name, whole)
			total += whole.Bytes()
		}
	}
	reader := roundTrip(t, savers)
	for _, file := range reader.Manifest.Files {
		total -= file.Bytes - file.HeaderBytes
	}
	require.Zero(t, total, "each byte is stored once")
	for i, loader := range loaders {
		for name, want := range loader.Tensors {
			data, err := storedtest.Load(reader, name, stored.Loader{Rank: i, Ranks: len(loaders)}, want.Array)
			require.NoError(t, err)
			require.True(t, bytes.Equal(want.Data, data), "rank %d's %s", i, name)
		}
	}
}

func TestAnyShardingLoadsAsAnyOther(t *testing.T) {
	testkit.Property(t, 1000, func(t *rapid.T) {
		requireResharding(t, tensors{"a": drawSmall(t), "b": drawSmall(t), safetensors.MetadataKey: drawSmall(t)}, 7)
	})
}

func TestShardsLoadAcrossBlocksAndSpans(t *testing.T) {
	testkit.Property(t, 40, func(t *rapid.T) {
		var whole tensor
		blocks, excess := rapid.SampledFrom([]int64{1, 4, 5, 9}).Draw(t, "blocks"), rapid.Int64Range(-1, 1).Draw(t, "excess")
		switch rows := rapid.SampledFrom([]int64{1, 2, 3, 1024, 1031}).Draw(t, "rows"); rows {
		case 1:
			whole = storedtest.Noise(1, "int64", 8, blocks*stored.BlockBytes/8+excess)
		default: // elements of this size straddle the blocks
			whole = storedtest.Noise(1, "S24", 24, rows, blocks*stored.BlockBytes/24/rows+excess)
		}
		requireResharding(t, tensors{"a": whole}, 3)
	})
}

func TestWhatIsCommonIsStoredOnceAndSplitAmongNodes(t *testing.T) {
	testkit.Property(t, 200, func(t *rapid.T) {
		ranks, largest := drawWorld(t, 9), int64(0)
		for number := range rapid.IntRange(1, 20).Draw(t, "tensors") {
			common := drawSmall(t)
			largest = max(largest, common.Bytes())
			for _, r := range ranks {
				r.Tensors[fmt.Sprint(number)] = common
			}
		}
		reader, writers := storedtest.Plan(storedtest.ID(1), 1, ranks...)
		load := make([]int64, ranks[len(ranks)-1].Node+1)
		for _, saved := range reader.Manifest.Tensors {
			require.Equal(t, stored.Common, saved.Form)
			require.Len(t, saved.Pieces, 1)
			load[writers[saved.Pieces[0].File]] += saved.Pieces[0].Bytes()
		}
		require.LessOrEqual(t, slices.Max(load)-slices.Min(load), largest)
	})
}

func TestWhatDiffersIsNeverMerged(t *testing.T) {
	testkit.Property(t, 300, func(t *rapid.T) {
		ranks, adapts, asShard := drawWorld(t, 6), rapid.Bool().Draw(t, "adapts"), rapid.Bool().Draw(t, "as a shard")
		seeds := map[byte]bool{}
		for i := range ranks {
			seed := rapid.ByteRange(0, 2).Draw(t, "seed")
			own := storedtest.Noise(seed, "int64", 8, 2)
			if asShard {
				own = own.Shard([]int64{0}, []int64{2})
			}
			own.Adapts, seeds[seed] = adapts, true
			ranks[i].Tensors["own"], ranks[i].Entries = own, map[string]string{"seed": fmt.Sprint(seed)}
		}
		reader := roundTrip(t, ranks)
		require.Len(t, reader.Manifest.Tensors["own"].Pieces, len(seeds))
		planned, writers := storedtest.Plan(storedtest.ID(1), 1, ranks...)
		for _, p := range planned.Manifest.Tensors["own"].Pieces {
			onWriter := func(r int) bool { return ranks[r].Node == writers[p.File] }
			require.True(t, len(p.Ranks) == 0 || slices.ContainsFunc(p.Ranks, onWriter), "a node writes only what it has")
		}

		world := rapid.SampledFrom([]int{len(ranks), 1, 7}).Draw(t, "world")
		for i := range world {
			loader, standIn := stored.Loader{Rank: i, Ranks: world}, ranks[i%len(ranks)]
			fits := world == len(ranks) || len(seeds) == 1
			if data, err := storedtest.Load(reader, "own", loader, standIn.Tensors["own"].Array); fits || adapts {
				require.NoError(t, err)
				require.Equal(t, standIn.Tensors["own"].Data, data)
			} else {
				require.ErrorContains(t, err, `the tensor "own" differs`)
			}
			if value, err := reader.Manifest.Value("seed", loader); fits {
				require.NoError(t, err)
				require.Equal(t, standIn.Entries["seed"], string(value.JSON))
			} else {
				require.ErrorContains(t, err, `the entry "seed" differs`)
			}
		}
	})
}

func TestTheSameChecksumDoesNotMergeTensors(t *testing.T) {
	part := func(hash uint64) stored.Part {
		held := stored.Held{Array: storedtest.Noise(0, "int64", 8).Array, Checksums: stored.Checksums{7}, Hash: hash}
		return stored.Part{Tensors: map[string]stored.Held{"t": held}}
	}
	m := &stored.Manifest{ID: storedtest.ID(1)}
	stored.Plan(m, []stored.Part{part(1), part(2)})
	require.Equal(t, stored.PerRank, m.Tensors["t"].Form)
}

func TestWhatCannotBeLoadedIsNamed(t *testing.T) {
	whole := storedtest.Noise(1, "float32", 4, 6)
	part := func(from, length int64) tensor { return whole.Shard([]int64{from}, []int64{length}) }
	reader, _ := storedtest.Plan(storedtest.ID(1), 1,
		rank{Tensors: tensors{"gap": part(0, 2), "overlap": part(0, 4), "common": whole, "rank 0's": whole}},
		rank{Tensors: tensors{"gap": part(3, 3), "overlap": part(2, 4), "common": whole}})
	for _, c := range []struct {
		name    string
		want    tensor
		message string
	}{
		{"absent", whole, `no tensor "absent"`},
		{"rank 0's", whole, `no tensor "rank 0's" for rank 1`},
		{"gap", whole, `shards of "gap" lack 1 element`},
		{"overlap", whole, `shards of "overlap" overlap`},
		{"common", storedtest.Noise(1, "float32", 4, 2, 3), `"common" is float32 of shape (6,) in the checkpoint, but float32 of shape (2, 3) here`},
		{"common", storedtest.Noise(1, "int32", 4, 6), "but int32"},
	} {
		_, err := storedtest.Load(reader, c.name, stored.Loader{Rank: 1, Ranks: 2}, c.want.Array)
		require.ErrorContains(t, err, c.message)
	}
	data, err := storedtest.Load(reader, "overlap", stored.Loader{Rank: 1, Ranks: 2}, part(2, 4).Array)
	require.NoError(t, err)
	require.Equal(t, part(2, 4).Data, data)
}
