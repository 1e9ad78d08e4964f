//go:build linux

package rank_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank"
)

// oneArray is what a tensor must come to.
type oneArray struct {
	values []int32
	width  int
}

func (a oneArray) row(id int64) []int32 { return a.values[int(id)*a.width:][:a.width] }

func (a oneArray) read(ids []int64) []int32 {
	rows := []int32{}
	for _, id := range ids {
		rows = append(rows, a.row(id)...)
	}
	return rows
}

func (a oneArray) put(ids []int64, values []int32, adds bool) {
	for i, id := range ids {
		row := a.row(id)
		if !adds {
			clear(row)
		}
		for column := range row {
			row[column] += values[i*a.width+column]
		}
	}
}

func TestTensorsOnAnyNodesAndPartitionMatchOneArray(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "50"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue { // the command line can ask for others
			require.NoError(t, f.Value.Set(value))
		}
	}
	for nodes := 1; nodes <= 5; nodes++ {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			var world []roster.Rank
			for node, ranks := range []int{2, 1, 3, 1, 1}[:nodes] {
				for range ranks {
					world = append(world, roster.Rank{Role: "train", Rank: len(world), Node: node})
				}
			}
			j := startNodes(t, nodes, world, 0, nil)
			rapid.Check(t, func(t *rapid.T) { matchOneArray(t, j) })
		})
	}
}

func matchOneArray(t *rapid.T, j *job) {
	rows, width := rapid.Int64Range(0, 40).Draw(t, "rows"), rapid.IntRange(1, 5).Draw(t, "width")
	want, options := oneArray{make([]int32, int(rows)*width), width}, rank.TensorOptions[int32]{}
	if cuts := len(j.planes) - 1; rapid.Bool().Draw(t, "placed") {
		options.Bounds = append(rapid.SliceOfN(rapid.Int64Range(0, rows), cuts, cuts).Draw(t, "cuts"), 0, rows)
		slices.Sort(options.Bounds)
	}
	if rapid.Bool().Draw(t, "filled") {
		want.values, options.Init = counting(len(want.values)), countFrom(width)
	}
	tensors := make([]*rank.Tensor[int32], len(j.sessions))
	for _, err := range j.errors(func(index int, s *rank.Session) (err error) {
		tensors[index], err = rank.OpenTensor(j.ctx, s, []int64{rows, int64(width)}, options)
		return err
	}) {
		require.NoError(t, err)
	}
	for index, tensor := range tensors {
		first, end := tensor.LocalRows()
		require.Equal(t, tensor.Bounds()[j.ranks[index].Node:][:2], []int64{first, end})
	}
	for range rapid.IntRange(0, 8).Draw(t, "calls") {
		callAtRandom(j.ctx, t, tensors[rapid.IntRange(0, len(tensors)-1).Draw(t, "rank")], want)
	}
	all := make([]int32, len(want.values))
	require.NoError(t, tensors[len(tensors)-1].ReadRange(j.ctx, 0, all))
	require.Equal(t, want.values, all)
	require.NoError(t, tensors[0].Delete(j.ctx))
}

func callAtRandom(ctx context.Context, t *rapid.T, tensor *rank.Tensor[int32], want oneArray) {
	rows, action := tensor.Shape()[0], rapid.IntRange(0, 2).Draw(t, "read, write or add")
	var ids []int64
	call := []func(context.Context, []int64, []int32) error{tensor.Read, tensor.Write, tensor.Add}[action]
	if rows > 0 && rapid.Bool().Draw(t, "listed") {
		ids = rapid.SliceOfN(rapid.Int64Range(0, rows-1), 0, 30).Draw(t, "ids")
	} else {
		first := rapid.Int64Range(0, rows).Draw(t, "first")
		for i := range rapid.Int64Range(0, rows-first).Draw(t, "count") {
			ids = append(ids, first+i)
		}
		ranged := []func(context.Context, int64, []int32) error{tensor.ReadRange, tensor.WriteRange, tensor.AddRange}[action]
		call = func(ctx context.Context, _ []int64, values []int32) error { return ranged(ctx, first, values) }
	}
	values := rapid.SliceOfN(rapid.Int32(), len(ids)*want.width, len(ids)*want.width).Draw(t, "values")
	given := slices.Clone(values)
	require.NoError(t, call(ctx, ids, given))
	if action == 0 {
		require.Equal(t, want.read(ids), given)
	} else {
		want.put(ids, values, action == 2)
	}
}

// The calls have more ids and more bytes than are under way at once, and Init has two pieces.
func TestLargeCallsMatchOneArray(t *testing.T) {
	const rows, width, count = 60_000, 72, 34_000
	j, random := startAttempt(t, trainers(2)[:1], 0, nil), rand.New(rand.NewPCG(1, 0))
	tensor := openAll(j, []int64{rows, width}, rank.TensorOptions[int32]{Init: countFrom(width), Bounds: []int64{0, 1000, rows}})[0]
	want, ids, values := oneArray{counting(rows * width), width}, make([]int64, count), counting(count*width)
	for i := range ids {
		ids[i] = random.Int64N(rows)
	}
	require.NoError(t, tensor.Write(j.ctx, ids, values))
	want.put(ids, values, false)
	require.NoError(t, tensor.Read(j.ctx, ids, values))
	require.True(t, slices.Equal(want.read(ids), values))

	ids[count-1] = rows
	require.ErrorContains(t, tensor.Add(j.ctx, ids, values), "id 60000 is out of range")
	require.True(t, slices.Equal(want.values, readAll(j, tensor)))
}
