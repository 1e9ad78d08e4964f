package collective

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/agents/collective/kernel"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func eitherBuffer(random *rand.Rand, data []byte) Buffer {
	if random.IntN(2) == 0 {
		return Bytes(bytes.Clone(data))
	}
	return &window{Bytes: bytes.Clone(data)}
}

// check compares one operation with the reference. count is the values in an array, or in a part of one that is split.
func (j *job) check(random *rand.Rand, operation protocol.Operation, t kernel.Type, r protocol.Reduction, count int, uneven bool) {
	ranks := len(j.members)
	s := Signature{Operation: operation, Type: t.String(), ItemBytes: t.Size(), Bytes: count * t.Size(), Uneven: uneven && operation == protocol.AllToAll}
	if operation == protocol.Send {
		j.checkPair(random, s)
		return
	}
	splits := make([][]int, ranks)
	for from := range ranks {
		splits[from] = slices.Repeat([]int{s.Bytes}, ranks)
		for to := 0; s.Uneven && to < ranks; to++ {
			splits[from][to] = []int{0, 1, count / 2, count}[random.IntN(4)] * t.Size()
		}
	}
	switch {
	case s.Uneven || operation == protocol.Barrier:
		s.Bytes = 0
	case s.splitsEvenly():
		s.Bytes, s.Rows = s.Bytes*ranks, uint64(count*ranks)
	case operation == protocol.Broadcast:
		s.Peer = random.IntN(ranks)
	}
	if s.reduces() {
		s.Reduction = r
	}
	inputs, outputs := reference(random, s, ranks, splits)
	inPlace, calls := operation <= protocol.AllReduce, make([]*Call, ranks)
	j.allSucceed(func(rank int) *Call {
		call := &Call{Signature: s, In: eitherBuffer(random, inputs[rank])}
		if call.Out = call.In; !inPlace {
			call.Out = eitherBuffer(random, noise(random, len(outputs[rank])))
		}
		if s.Uneven {
			call.Splits = make([]uint64, 2*ranks)
			for other := range ranks {
				call.Splits[other], call.Splits[ranks+other] = uint64(splits[rank][other]), uint64(splits[other][rank])
			}
		}
		calls[rank] = call
		return call
	})
	for rank, call := range calls {
		require.True(j.t, bytes.Equal(outputs[rank], content(call.Out)), "rank %d's result of %s", rank, s)
		require.True(j.t, inPlace || bytes.Equal(inputs[rank], content(call.In)), "rank %d's input of %s", rank, s)
	}
}

func (j *job) checkPair(random *rand.Rand, s Signature) {
	from, to, data := random.IntN(len(j.members)), random.IntN(len(j.members)), noise(random, s.Bytes)
	in, out := eitherBuffer(random, data), eitherBuffer(random, make([]byte, s.Bytes))
	sent := j.start(context.Background(), from, plain(protocol.Send, to, in))
	require.NoError(j.t, j.run(to, plain(protocol.Receive, from, out)))
	require.NoError(j.t, <-sent)
	require.True(j.t, bytes.Equal(data, content(out)) && bytes.Equal(data, content(in)), "%s", s)
}

func TestOperationsMatchTheReference(t *testing.T) {
	testkit.Property(t, 100, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		nodeOf, nodes := make([]int, rapid.SampledFrom(upTo(16)[1:]).Draw(r, "ranks")), 1+random.IntN(7)
		for rank := range nodeOf {
			nodeOf[rank] = random.IntN(nodes)
		}
		members := random.Perm(len(nodeOf))
		if rapid.Bool().Draw(r, "subgroup") {
			members = members[random.IntN(len(members)):]
		}
		j := newJob(r, nodeOf, members)
		defer j.close()
		for operation := range protocol.Receive {
			element := kernel.Type(random.IntN(int(kernel.Bool) + 1))
			edges := []int{0, 1, 100, fusedBlock / element.Size(), protocol.InlineBytes / element.Size()}
			count := edges[random.IntN(len(edges))]
			if operation >= protocol.ReduceScatter && operation <= protocol.AllToAll {
				count /= len(members)
			}
			j.check(random, operation, element, protocol.Reduction(random.IntN(5)), max(count+random.IntN(3)-1, 0), random.IntN(2) == 0)
		}
		j.awaitIdle(t)
		j.close()
		j.requireNoMail()
	})
}

func TestEveryTypeAndReduction(t *testing.T) {
	j, random := world(t, 0, 1, 1, 2), rand.New(rand.NewPCG(1, 1))
	for element := range kernel.Bool + 1 {
		for r := range protocol.Average + 1 {
			j.check(random, protocol.AllReduce, element, r, period, false)
			j.check(random, protocol.AllReduce, element, r, large/element.Size(), false)
			j.check(random, protocol.ReduceScatter, element, r, large/4/element.Size(), false)
		}
	}
}

func TestLengthsAroundSegments(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		nodeOf     []int
		operations []protocol.Operation
		edges      []int
	}{
		{[]int{0, 0}, []protocol.Operation{protocol.AllReduce}, []int{3 * fusedBlock, baseSegment, Lanes * baseSegment}},
		{[]int{0, 1}, []protocol.Operation{protocol.AllReduce}, []int{Lanes * 2 * baseSegment}},
		{[]int{0, 1, 1, 2}, []protocol.Operation{protocol.AllReduce}, []int{3 * baseSegment}},
		{[]int{0, 1, 2, 3, 4}, []protocol.Operation{protocol.AllReduce}, []int{MaxSegment}},
		{[]int{1, 0, 1}, []protocol.Operation{protocol.Broadcast, protocol.Send}, []int{baseSegment, Lanes * baseSegment}},
		{[]int{1, 0, 1}, []protocol.Operation{protocol.ReduceScatter, protocol.AllGather, protocol.AllToAll}, []int{baseSegment}},
	} {
		j := world(t, c.nodeOf...)
		for _, operation := range c.operations {
			for _, edge := range c.edges {
				for count := edge/4 - 1; count <= edge/4+1; count++ {
					j.check(random, operation, kernel.Float32, protocol.Average, count, count%2 == 0)
				}
			}
		}
		j.awaitIdle(t)
		j.close()
		j.requireNoMail()
	}
}

func TestInexactSumsAreTheSameEverywhereAndEveryTime(t *testing.T) {
	j := world(t, 0, 1, 1, 2, 3, 3, 4)
	for _, size := range []int{4 * period, large} {
		var results []Bytes
		for range 2 {
			random := rand.New(rand.NewPCG(1, 3))
			j.allSucceed(func(int) *Call {
				var pattern []byte
				for range period {
					pattern = binary.LittleEndian.AppendUint32(pattern, math.Float32bits(float32(random.NormFloat64())))
				}
				results = append(results, tile(pattern, size))
				call := plain(protocol.AllReduce, 0, results[len(results)-1])
				call.Type, call.ItemBytes = "float32", 4
				return call
			})
		}
		for _, result := range results {
			require.True(t, bytes.Equal(results[0], result))
		}
	}
}
