//go:build linux

package rank_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
)

func counting(length int) []int32 {
	values := make([]int32, length)
	_ = countFrom(1)(0, values)
	return values
}

// countFrom fills a tensor with 1, 2, 3…, so that no value is a zero.
func countFrom(width int) func(int64, []int32) error {
	return func(firstRow int64, rows []int32) error {
		for i := range rows {
			rows[i] += int32(int(firstRow)*width + i + 1)
		}
		return nil
	}
}

// asTrainers runs the same on all ranks of the role train, which come first.
func (j *job) asTrainers(run func(index int, s *rank.Session) error) []error {
	return j.errors(func(index int, s *rank.Session) error {
		if s.Role() != "train" {
			return nil
		}
		return run(index, s)
	})[:j.sessions[0].WorldSize()]
}

func (j *job) eachTrainer(run func(index int, s *rank.Session) error) {
	j.t.Helper()
	require.NoError(j.t, errors.Join(j.asTrainers(run)...))
}

// openAll returns each trainer's handle.
func openAll[T rank.Element](j *job, shape []int64, options rank.TensorOptions[T]) []*rank.Tensor[T] {
	j.t.Helper()
	tensors := make([]*rank.Tensor[T], j.sessions[0].WorldSize())
	j.eachTrainer(func(index int, s *rank.Session) (err error) {
		tensors[index], err = rank.OpenTensor(j.ctx, s, shape, options)
		return err
	})
	return tensors
}

func readAll[T rank.Element](j *job, tensor *rank.Tensor[T]) []T {
	j.t.Helper()
	length := int64(1)
	for _, each := range tensor.Shape() {
		length *= each
	}
	all := make([]T, length)
	require.NoError(j.t, tensor.ReadRange(j.ctx, 0, all))
	return all
}

func TestABadCallOnRowsChangesNothing(t *testing.T) {
	j := startJob(t)
	tensor := openAll(j, []int64{4, 2}, rank.TensorOptions[int32]{Name: "table", Init: countFrom(2)})[0]
	assert.ErrorContains(t, tensor.Write(j.ctx, []int64{0, 4}, make([]int32, 4)), "id 4 is out of range")
	assert.ErrorContains(t, tensor.Write(j.ctx, []int64{0, -1}, make([]int32, 4)), "id -1 is out of range")
	assert.ErrorContains(t, tensor.WriteRange(j.ctx, 3, make([]int32, 4)), "rows 3 to 5 are out of range")
	assert.ErrorContains(t, tensor.Write(j.ctx, []int64{0}, make([]int32, 4)), "4 values are not 1 rows")
	assert.ErrorContains(t, tensor.WriteRange(j.ctx, 0, make([]int32, 3)), "3 values are not")
	assert.ErrorIs(t, tensor.WriteRange(j.within(0), 0, make([]int32, 2)), rank.ErrTimeout)
	assert.Equal(t, counting(8), readAll(j, tensor))

	_, err := rank.AttachTensor[float32](j.ctx, j.sessions[3], "table")
	assert.ErrorIs(t, err, rank.ErrMismatch)
	require.NoError(t, tensor.Close())
	assert.ErrorContains(t, tensor.ReadRange(j.ctx, 0, nil), "has been closed")
}

func TestConcurrentAddsAllCount(t *testing.T) {
	j := startJob(t)
	tensors := openAll(j, []int64{2, 3}, rank.TensorOptions[float64]{})
	j.eachTrainer(func(index int, _ *rank.Session) (err error) {
		for range 50 {
			err = errors.Join(err, tensors[index].Add(j.ctx, []int64{1, 0, 1}, slices.Repeat([]float64{1}, 9)))
		}
		return err
	})
	assert.Equal(t, []float64{150, 150, 150, 300, 300, 300}, readAll(j, tensors[0]))
}

func TestAPersistentTensorLastsUntilItIsDeleted(t *testing.T) {
	j := startJob(t)
	options := rank.TensorOptions[int32]{Name: "kept", Persistent: true, Init: countFrom(1)}
	for _, tensor := range openAll(j, []int64{5}, options) {
		require.NoError(t, errors.Join(tensor.Close(), tensor.Close()))
	}
	options.Init = func(int64, []int32) error { return errors.New("it is not new") }
	tensors := openAll(j, []int64{5}, options)
	assert.Equal(t, counting(5), readAll(j, tensors[2]))
	require.NoError(t, tensors[0].Delete(j.ctx))
	assert.ErrorContains(t, tensors[2].ReadRange(j.ctx, 0, []int32{0}), "the tensor is gone")
	openAll(j, []int64{6}, rank.TensorOptions[bool]{Name: "kept"})
}

func TestOneRanksFailureToOpenFailsAllAndFreesTheName(t *testing.T) {
	j, broken := startJob(t), errors.New("no such vocabulary")
	for how, said := range map[string]string{"init fails": broken.Error(), "cancels first": "given up", "cancels in init": "given up"} {
		errs := j.asTrainers(func(index int, s *rank.Session) error {
			ctx, cancel := context.WithCancel(j.ctx)
			defer cancel()
			if index == 2 && how == "cancels first" {
				cancel()
			}
			_, err := rank.OpenTensor(ctx, s, []int64{6}, rank.TensorOptions[int32]{Name: how, Init: func(int64, []int32) error {
				if index == 2 && how == "init fails" {
					return broken
				} else if index == 2 {
					cancel()
				}
				return nil
			}})
			return err
		})
		assert.ErrorContains(t, errs[0], said, how)
		assert.True(t, errors.Is(errs[2], broken) || errors.Is(errs[2], context.Canceled), "%s: %v", how, errs[2])
		openAll(j, []int64{7}, rank.TensorOptions[int32]{Name: how})
	}
}

func TestATensorTravelsThroughFiles(t *testing.T) {
	j, folder := startJob(t), t.TempDir()
	saved := openAll(j, []int64{7, 3}, rank.TensorOptions[int32]{Init: countFrom(3)})
	for _, name := range []string{"rows.npy", "rows.safetensors"} {
		path, loaded := filepath.Join(folder, name), openAll(j, []int64{7, 3}, rank.TensorOptions[int32]{Bounds: []int64{0, 0, 7}})
		j.eachTrainer(func(index int, _ *rank.Session) error {
			assert.ErrorContains(t, loaded[index].Load(j.ctx, path, ""), "none of the role's nodes has the file")
			return errors.Join(saved[index].Save(j.ctx, path, ""), loaded[index].Load(j.ctx, path, ""))
		})
		assert.Equal(t, counting(21), readAll(j, loaded[0]))
	}
}
