//go:build linux

package rank_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func startBarrier(ctx context.Context, g *rank.Group) *rank.Pending {
	return rank.Start(ctx, func(ctx context.Context) error { return rank.Barrier(ctx, g) })
}

func TestAMismatchNamesTheOddRank(t *testing.T) {
	j := startJob(t)
	for _, err := range j.errors(func(index int, s *rank.Session) error {
		if index == 2 {
			return rank.AllReduce(j.ctx, s.Everyone(), make([]int32, 8), rank.Sum)
		}
		return rank.AllReduce(j.ctx, s.Everyone(), make([]float32, 8), rank.Sum)
	}) {
		assert.ErrorIs(t, err, rank.ErrMismatch)
		assert.ErrorContains(t, err, "(train/2 on box1) called all_reduce (sum) of 8 int32 values")
	}
	g := j.sessions[0].Everyone()
	assert.ErrorContains(t, rank.AllGather(j.ctx, g, make([]int, 3), make([]int, 1)), "do not fit")
	assert.ErrorContains(t, rank.AllReduce(j.ctx, g, []int{1}, 9), "no reduction")
	_, _, err := rank.AllToAllUneven(j.ctx, g, []int{1}, []int{2, -1, 0, 0})
	assert.ErrorContains(t, err, "counts must be")
	j.requireInStep()
}

func TestATimeOutNamesWhoIsMissing(t *testing.T) {
	j := startJob(t)
	err := rank.Barrier(j.within(150*time.Millisecond), j.sessions[0].Everyone())
	assert.ErrorIs(t, err, rank.ErrTimeout)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "(index/0 on box1) never arrived")
	for _, late := range j.sessions[1:] {
		assert.ErrorIs(t, rank.Barrier(j.ctx, late.Everyone()), rank.ErrTimeout)
	}
	j.requireInStep()
	assert.ErrorIs(t, rank.Receive(j.within(20*time.Millisecond), j.sessions[0].Group(), []int{0}, 2, 0), rank.ErrTimeout)
}

func TestADepartedPeerFailsCallsThatNeedIt(t *testing.T) {
	j := startJob(t)
	waiting := startBarrier(j.ctx, j.sessions[0].Everyone())
	leaving := startBarrier(j.ctx, j.sessions[3].Everyone())
	j.depart(3)
	assert.ErrorIs(t, leaving.Wait(), rank.ErrClosed)
	assert.ErrorIs(t, waiting.Wait(), rank.ErrPeerLost)
	assert.ErrorContains(t, waiting.Wait(), "(index/0 on box1) exited with 1")
	assert.Equal(t, []error{nil, nil, nil, rank.ErrClosed}, j.errors(func(_ int, s *rank.Session) error { return rank.Barrier(j.ctx, s.Group()) }))
}

// A cancellation may come before the request has gone, or after. Either way the group stays in step.
func TestCancellingKeepsTheGroupInStep(t *testing.T) {
	j := startJob(t)
	s := j.sessions[0]
	const large = protocol.InlineBytes + 1
	for _, x := range [][]byte{make([]byte, 1), make([]byte, large), j.shared(s, large)} {
		for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
			ctx, cancel := context.WithCancel(j.ctx)
			pending := rank.Start(ctx, func(ctx context.Context) error { return rank.AllReduce(ctx, s.Everyone(), x, rank.Sum) })
			time.Sleep(delay)
			cancel()
			require.ErrorIs(t, pending.Wait(), context.Canceled)
			for _, err := range j.errors(func(index int, s *rank.Session) error {
				if index == 0 {
					return pending.Wait()
				}
				return rank.AllReduce(j.ctx, s.Everyone(), make([]byte, len(x)), rank.Sum)
			}) {
				assert.True(t, err != nil || len(x) < large, "a large call cannot go on without its rank")
			}
			j.requireInStep()
		}
	}
}

func TestACallThatTimesOutBehindAnotherStillCounts(t *testing.T) {
	j := startJob(t)
	g := j.sessions[0].Everyone()
	first := startBarrier(j.ctx, g)
	require.ErrorIs(t, rank.Barrier(j.within(10*time.Millisecond), g), rank.ErrTimeout)
	j.each(func(index int, s *rank.Session) error {
		if index == 0 {
			return first.Wait()
		}
		err := rank.Barrier(j.ctx, s.Everyone())
		assert.ErrorContains(t, rank.Barrier(j.ctx, s.Everyone()), "a call that train/0 gave up")
		return err
	})
	j.requireInStep()
}
