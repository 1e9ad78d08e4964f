//go:build linux

package rank_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestALostNodesRowsNeverReadAsZeros(t *testing.T) {
	for name, c := range map[string]struct {
		world []roster.Rank
		lost  int
	}{"with trainers": {trainers(2), 1}, "with another role": {[]roster.Rank{{Role: "train"}, {Role: "index", Node: 1}}, 1}, "the registrar": {trainers(2), 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, survivor := startAttempt(t, c.world, 0, nil), 1-c.lost
			tensor := openAll(j, []int64{4}, rank.TensorOptions[int32]{Init: countFrom(1)})[survivor]
			require.NoError(t, j.planes[c.lost].Close())
			local, gone := int64(2*survivor), int64(2*c.lost)
			_, err := rank.OpenTensor(j.ctx, j.sessions[survivor], []int64{4}, rank.TensorOptions[int32]{})
			for i, err := range []error{
				err,
				tensor.Read(j.ctx, []int64{gone}, make([]int32, 1)),
				tensor.Read(j.ctx, []int64{local, gone}, make([]int32, 2)),
				tensor.ReadRange(j.ctx, 0, make([]int32, 4)),
				tensor.Write(j.ctx, []int64{gone}, []int32{1}),
				tensor.AddRange(j.ctx, gone, []int32{1, 1}),
			} {
				assert.ErrorIs(t, err, rank.ErrPeerLost, "call %d", i)
			}
			rows := make([]int32, 2)
			require.NoError(t, tensor.ReadRange(j.ctx, local, rows))
			assert.Equal(t, counting(4)[local:][:2], rows)
		})
	}
}

// An owner serves eight requests at once, so nine that kept their buffers would stop it.
func TestHangingUpLeavesTheOwnersBuffersFree(t *testing.T) {
	const rows, width = 300, 1024 // two segments
	j := startAttempt(t, trainers(2), 0, nil)
	tensor := openAll(j, []int64{rows, width}, rank.TensorOptions[int32]{Init: countFrom(width), Bounds: []int64{0, 0, rows}})[0]
	want := counting(rows * width)
	for range 9 {
		for copies := range 2 {
			require.NoError(t, rank.HangUp(j.ctx, tensor, protocol.ReadRows, make([]int32, len(want)), copies))
			require.NoError(t, rank.HangUp(j.ctx, tensor, protocol.WriteRows, want, copies))
		}
	}
	assert.True(t, slices.Equal(want, readAll(j, tensor)))
}
