//go:build linux

package rank_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// pattern is bytes from an offset on, of a sequence whose period divides no segment.
func pattern(offset, length int, value func(place byte) byte) []byte {
	const period = 251
	cycle := make([]byte, period)
	for i := range cycle {
		cycle[i] = value(byte((offset + i) % period))
	}
	return bytes.Repeat(cycle, length/period+1)[:length]
}

func inputOf(index, offset, length int) []byte {
	return pattern(offset, length, func(place byte) byte { return place + byte(index) })
}

func sumOfInputs(offset, length int) []byte {
	return pattern(offset, length, func(place byte) byte { return 4*place + 6 })
}

func fromAll(part func(index int) []byte) []byte {
	return slices.Concat(part(0), part(1), part(2), part(3))
}

// exercise makes every call, with slices that room gives and parts of a size.
func exercise(ctx context.Context, g *rank.Group, part int, room func(length int) []byte) (err error) {
	own, whole := g.Rank(), part*g.Size()
	in, out := room(whole), room(whole)
	check := func(call string, callErr error, got, want []byte) {
		if callErr == nil && !bytes.Equal(got, want) {
			callErr = errors.New("the result is wrong")
		}
		if callErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", call, callErr))
		}
		copy(in, inputOf(own, 0, whole))
	}
	check("barrier", rank.Barrier(ctx, g), nil, nil)
	check("broadcast", rank.Broadcast(ctx, g, in, 1), in, inputOf(1, 0, whole))
	check("all-reduce", rank.AllReduce(ctx, g, in, rank.Sum), in, sumOfInputs(0, whole))
	check("reduce-scatter", rank.ReduceScatter(ctx, g, out[:part], in, rank.Sum), out[:part], sumOfInputs(own*part, part))
	check("all-gather", rank.AllGather(ctx, g, out, in[:part]), out, fromAll(func(from int) []byte { return inputOf(from, 0, part) }))
	check("all-to-all", rank.AllToAll(ctx, g, out, in), out, fromAll(func(from int) []byte { return inputOf(from, own*part, part) }))

	counts := []int{0, part, 2 * part, part}
	got, received, unevenErr := rank.AllToAllUneven(ctx, g, in, counts)
	if unevenErr == nil && !slices.Equal(received, slices.Repeat(counts[own:own+1], 4)) {
		unevenErr = fmt.Errorf("received %v", received)
	}
	start := []int{0, 0, part, 3 * part}[own]
	check("uneven all-to-all", unevenErr, got, fromAll(func(from int) []byte { return inputOf(from, start, counts[own]) }))

	next, previous := (own+1)%4, (own+3)%4
	sending := rank.Start(ctx, func(ctx context.Context) error { return rank.Send(ctx, g, in, next, -7) })
	check("ring", errors.Join(rank.Receive(ctx, g, out, previous, -7), sending.Wait()), out, inputOf(previous, 0, whole))
	return err
}

func TestEveryCollectiveAtEverySize(t *testing.T) {
	const inline = protocol.InlineBytes
	j := startJob(t)
	for _, part := range []int{0, 1, inline / 16, inline / 4, inline/4 + 1, inline, inline + 1, collective.MaxSegment/2 + 3} {
		t.Log("parts of", part, "bytes")
		j.each(func(index int, s *rank.Session) error {
			return exercise(j.ctx, s.Everyone(), part, func(length int) []byte {
				if index == 1 { // so that the two kinds of memory meet
					return j.shared(s, length)
				}
				return make([]byte, length)
			})
		})
	}
}

// shared returns a slice from the middle of its region.
func (j *job) shared(s *rank.Session, length int) []byte {
	x, err := rank.Allocate[byte](j.ctx, s, length+24)
	assert.NoError(j.t, err)
	j.t.Cleanup(func() { assert.NoError(j.t, rank.Free(s, x)) })
	return x[16:][:length]
}

func TestSharedSlices(t *testing.T) {
	j := startJob(t)
	j.each(func(_ int, s *rank.Session) error {
		return exercise(j.ctx, s.Everyone(), protocol.InlineBytes+1, func(length int) []byte { return j.shared(s, length) })
	})

	s := j.sessions[3]
	x, err := rank.Allocate[float64](j.ctx, s, protocol.InlineBytes)
	require.NoError(t, err)
	require.Len(t, x, protocol.InlineBytes)
	assert.Error(t, rank.Free(s, x[1:]))
	assert.NoError(t, rank.Free(s, x))
	assert.Error(t, rank.Free(s, x))
	empty, err := rank.Allocate[float64](j.ctx, s, 0)
	require.NoError(t, err)
	assert.NoError(t, rank.Free(s, empty))
	_, err = rank.Allocate[float64](j.ctx, s, -1)
	assert.Error(t, err)
}

func reduces[T rank.Element](j *job, by rank.Reduction, inputs [4]T, want T) {
	j.t.Helper()
	j.each(func(index int, s *rank.Session) error {
		x := []T{inputs[index]}
		err := rank.AllReduce(j.ctx, s.Everyone(), x, by)
		assert.Equal(j.t, want, x[0])
		return err
	})
}

func TestTypesAndReductions(t *testing.T) {
	type loss float32
	j := startJob(t)
	reduces(j, rank.Average, [4]loss{1, 2, 3, 4}, 2.5)
	reduces(j, rank.Product, [4]float64{1, 2, 3, -4}, -24)
	reduces(j, rank.Min, [4]int{1, -2, 3, 4}, -2)
	reduces(j, rank.Min, [4]int8{1, -2, 3, 4}, -2)
	reduces(j, rank.Max, [4]uint{1, 2, 1 << 31, 4}, 1<<31)
	reduces(j, rank.Sum, [4]uint16{0x3c00, 0x3c00}, 0x7800)
	reduces(j, rank.Sum, [4]rank.Float16{0x3c00, 0x3c00}, 0x4000) // 1 + 1
	reduces(j, rank.Sum, [4]rank.BFloat16{0x3f80, 0x3f80}, 0x4000)
	reduces(j, rank.Max, [4]bool{2: true}, true)
}

func TestSubgroups(t *testing.T) {
	j := startJob(t)
	j.each(func(index int, s *rank.Session) error {
		_, err := s.Everyone().Subgroup(j.ctx, []int{1, 1})
		assert.ErrorContains(t, err, "distinct")
		g, err := s.Everyone().Subgroup(j.ctx, []int{3, 0, 2})
		if assert.Equal(t, index == 1, g == nil); g == nil {
			return err
		}
		order := make([]int, 3)
		assert.NoError(t, rank.AllGather(j.ctx, g, order, []int{index}))
		assert.Equal(t, []int{3, 0, 2}, order)
		if g, err = g.Subgroup(j.ctx, []int{0, 1}); g == nil {
			return err
		}
		return rank.Barrier(j.ctx, g)
	})
}

func TestBackgroundCallsKeepTheirOrder(t *testing.T) {
	j := startJob(t)
	j.each(func(index int, s *rank.Session) error {
		g, x := s.Everyone(), []float64{1}
		var started []*rank.Pending
		for length := range 20 {
			pair := func(ctx context.Context) error {
				return errors.Join(rank.AllReduce(ctx, g, x, rank.Sum), rank.Broadcast(ctx, g, make([]byte, length), 0))
			}
			if index == 0 {
				assert.NoError(t, pair(j.ctx))
			} else {
				started = append(started, rank.Start(j.ctx, pair))
			}
		}
		err := rank.Barrier(j.ctx, g)
		assert.Equal(t, []float64{1 << 40}, x)
		for _, pending := range started {
			err = errors.Join(err, pending.Wait())
		}
		return err
	})
	assert.Equal(t, assert.AnError, rank.Start(j.ctx, func(context.Context) error { return assert.AnError }).Wait())
}
