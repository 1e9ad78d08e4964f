//go:build linux

package rank_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestConnectingFindsOutWhoTheRankIs(t *testing.T) {
	j := startJob(t)
	t.Setenv(protocol.AddressVariable, "")
	_, err := rank.Connect(j.ctx)
	assert.ErrorContains(t, err, "rankyard run")

	env := j.environment(3)
	for name, value := range env {
		t.Setenv(name, value)
	}
	s, err := rank.Connect(j.ctx)
	require.NoError(t, err)
	assert.Equal(t, []any{"index", 0, 1, 2}, []any{s.Role(), s.Rank(), s.WorldSize(), s.Attempt()})
	assert.Equal(t, []int{0, 1, 3, 4}, []int{s.Group().Rank(), s.Group().Size(), s.Everyone().Rank(), s.Everyone().Size()})
	require.NoError(t, s.Close())
	assert.ErrorIs(t, rank.Barrier(j.ctx, s.Group()), rank.ErrClosed)
	assert.ErrorIs(t, s.Log(0, nil), rank.ErrClosed)

	_, err = rank.Dial(j.ctx, env[protocol.AddressVariable], "wrong")
	assert.ErrorContains(t, err, "not one of the attempt's ranks")
	require.NoError(t, j.planes[1].Close())
	_, err = rank.Connect(j.ctx)
	assert.ErrorIs(t, err, rank.ErrPeerLost)
	assert.ErrorIs(t, rank.Barrier(j.ctx, j.sessions[3].Group()), rank.ErrPeerLost)
}

func TestLoggingDoesNotWaitForTheRunner(t *testing.T) {
	const steps = 20_000 // more than a socket holds
	j := startJob(t)
	s := j.sessions[0]
	j.mu.Lock() // which stalls the runner
	for step := range int64(steps) {
		assert.NoError(t, s.Log(step, map[string]float64{"loss": math.Inf(1)}))
	}
	j.mu.Unlock()
	assert.ErrorContains(t, s.Log(0, map[string]float64{"": 1}), "1 to 256 bytes")
	require.NoError(t, s.Close())
	require.NoError(t, j.planes[0].Close())
	require.Equal(t, steps, len(j.logged))
	assert.Equal(t, protocol.Metrics{Step: steps - 1, Values: map[string]float64{"loss": math.Inf(1)}}, j.logged[steps-1])
}

func TestAFlagReachesAllAtTheSameStep(t *testing.T) {
	j := startJob(t)
	j.each(func(index int, s *rank.Session) error {
		var seen []int64
		for step := range 4 {
			if step == 1 {
				s.Everyone().Flag("stop").Set(int64(index))
				s.Everyone().Flag("stop").Set(1)
			}
			value, err := s.Everyone().Flag("stop").Poll(j.ctx)
			if err != nil {
				return err
			}
			seen = append(seen, value)
		}
		assert.Equal(t, []int64{0, 0, 3, 0}, seen)
		return nil
	})

	alone := j.sessions[0].Everyone().Flag("alone")
	_, err := alone.Poll(j.ctx)
	require.NoError(t, err)
	_, err = alone.Poll(j.within(150 * time.Millisecond))
	assert.ErrorIs(t, err, rank.ErrTimeout)
	assert.ErrorContains(t, err, "index/0")
}
