//go:build linux

package rank_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/sdk/rank"
)

// The second node holds rows, but has no rank of the role that creates them.
var apart = []roster.Rank{{Role: "train"}, {Role: "train", Rank: 1}, {Role: "index", Node: 1}}

const indexer = 2

// startFilling returns once some ranks are in Init, where they stay until finish.
func startFilling(j *job, options rank.TensorOptions[int32], indexes ...int) (finish func() ([]*rank.Tensor[int32], error)) {
	var entered, opening sync.WaitGroup
	proceed, tensors, errs := make(chan struct{}), make([]*rank.Tensor[int32], len(indexes)), make([]error, len(indexes))
	options.Init = func(first int64, rows []int32) error {
		entered.Done()
		<-proceed
		return countFrom(1)(first, rows)
	}
	entered.Add(len(indexes))
	for i, index := range indexes {
		opening.Go(func() { tensors[i], errs[i] = rank.OpenTensor(j.ctx, j.sessions[index], []int64{8}, options) })
	}
	entered.Wait()
	return func() ([]*rank.Tensor[int32], error) {
		close(proceed)
		opening.Wait()
		return tensors, errors.Join(errs...)
	}
}

// reopen has the indexer take a name for another shape, which is a mismatch while the name is in use.
func reopen(j *job, name string) error {
	_, err := rank.OpenTensor(j.ctx, j.sessions[indexer], []int64{99}, rank.TensorOptions[int32]{Name: name})
	return err
}

func TestAttachingWaitsForTheFill(t *testing.T) {
	j := startAttempt(t, apart, 0, nil)
	_, err := rank.AttachTensor[int32](j.within(20*time.Millisecond), j.sessions[indexer], "table")
	assert.ErrorContains(t, err, "nobody has created it")
	var seen []int32
	var attaching sync.WaitGroup
	attaching.Go(func() {
		if tensor, err := rank.AttachTensor[int32](j.ctx, j.sessions[indexer], "table"); assert.NoError(t, err) {
			first, end := tensor.LocalRows()
			assert.Equal(t, []int64{4, 8}, []int64{first, end})
			seen = make([]int32, 8)
			assert.NoError(t, tensor.ReadRange(j.ctx, 0, seen))
		}
	})
	finish := startFilling(j, rank.TensorOptions[int32]{Name: "table"}, 0, 1)
	_, err = rank.AttachTensor[int32](j.within(20*time.Millisecond), j.sessions[indexer], "table")
	assert.ErrorIs(t, err, rank.ErrTimeout)
	assert.ErrorContains(t, err, "the role train is still filling it")
	_, err = finish()
	assert.NoError(t, err)
	attaching.Wait()
	assert.Equal(t, counting(8), seen)
}

func TestAFillerThatDepartsFreesTheName(t *testing.T) {
	for _, departing := range [][]int{{0}, {1}, {0, 1}} {
		j := startAttempt(t, apart, 0, nil)
		finish := startFilling(j, rank.TensorOptions[int32]{Name: "table", Persistent: true}, 0, 1)
		for _, index := range departing {
			j.depart(index)
		}
		_, err := finish()
		assert.ErrorIs(t, err, rank.ErrClosed)
		assert.Equal(t, len(departing) == 1, errors.Is(err, rank.ErrPeerLost), err)
		assert.NoError(t, reopen(j, "table"), departing)
	}
}

func TestHoldsEndWithTheirRanks(t *testing.T) {
	j := startAttempt(t, apart, 0, nil)
	tensors := openAll(j, []int64{8}, rank.TensorOptions[int32]{Name: "table", Init: countFrom(1)})
	openAll(j, []int64{8}, rank.TensorOptions[int32]{Name: "table"})
	openAll(j, []int64{8}, rank.TensorOptions[int32]{Name: "shared", Init: countFrom(1)})
	shared, err := rank.AttachTensor[int32](j.ctx, j.sessions[indexer], "shared")
	require.NoError(t, err)
	j.depart(0)
	require.NoError(t, tensors[1].Close())
	assert.ErrorIs(t, reopen(j, "table"), rank.ErrMismatch, "a rank has opened it twice")
	j.depart(1)
	testkit.Await(t, "the name to be free", func() bool { return reopen(j, "table") == nil })

	assert.Equal(t, counting(8), readAll(j, shared))
	require.NoError(t, shared.Close())
	assert.NoError(t, reopen(j, "shared"))
	_, err = rank.AttachTensor[int32](j.ctx, j.sessions[indexer], "never made")
	assert.ErrorIs(t, err, rank.ErrPeerLost)
}

// Rank 0 is granted the role's holds only after rank 1 has given up waiting for them.
func TestAnOpenThatFailsLateLeavesNoHold(t *testing.T) {
	j := startAttempt(t, apart, 0, nil)
	options := rank.TensorOptions[int32]{Name: "table"}
	finish := startFilling(j, options, indexer)
	var opening sync.WaitGroup
	opening.Go(func() {
		_, err := rank.OpenTensor(j.ctx, j.sessions[0], []int64{8}, options)
		assert.ErrorIs(t, err, rank.ErrTimeout)
	})
	_, err := rank.OpenTensor(j.within(200*time.Millisecond), j.sessions[1], []int64{8}, options)
	assert.ErrorIs(t, err, rank.ErrTimeout)
	filled, err := finish()
	require.NoError(t, err)
	opening.Wait()
	require.NoError(t, filled[0].Close())
	assert.NoError(t, reopen(j, "table"))
}

func TestASparseStepReachesANodeWithoutTheRole(t *testing.T) {
	j := startAttempt(t, apart, 0, nil)
	tensors := openAll(j, []int64{4, 2}, rank.TensorOptions[float32]{})
	ids, gradients := [][]int64{{3, 0}, {2, 3}}, [][]float32{{2, 4, 6, 8}, {10, 12, 6, 8}}
	j.eachTrainer(func(index int, _ *rank.Session) error {
		return rank.StepSGD(j.ctx, tensors[index], 0.5, ids[index], gradients[index])
	})
	assert.Equal(t, []float32{-3, -4, 0, 0, -5, -6, -2, -3}, readAll(j, tensors[0]))

	ids[1][0] = 4
	for _, err := range j.asTrainers(func(index int, _ *rank.Session) error {
		return rank.StepSGD(j.ctx, tensors[index], 0.5, ids[index], gradients[index])
	}) {
		assert.ErrorContains(t, err, "id 4 is out of range")
	}
	j.eachTrainer(func(index int, _ *rank.Session) error { return rank.StepSGD(j.ctx, tensors[index], 0.5, nil, nil) })
	assert.Equal(t, []float32{-3, -4, 0, 0, -5, -6, -2, -3}, readAll(j, tensors[0]), "a failed step leaves no gradient behind")
}
