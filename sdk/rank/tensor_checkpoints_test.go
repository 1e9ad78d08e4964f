//go:build linux

package rank_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/sdk/rank"
)

const savedRows, savedWidth = 11, 5

// withTensor runs a function on each trainer, with a manager whose state has a tensor between two arrays.
func withTensor(j *job, bounds []int64, options rank.CheckpointOptions, run func(*rank.Checkpoints, *rank.Tensor[int32], []int32) error) {
	tensors := openAll(j, []int64{savedRows, savedWidth}, rank.TensorOptions[int32]{Bounds: bounds})
	j.eachTrainer(func(index int, s *rank.Session) error {
		plain := make([]int32, 6)
		c, err := s.Checkpoints(j.ctx, rank.State{"a": rank.ArrayOf(plain[:3]), "table": tensors[index], "z": rank.ArrayOf(plain[3:])}, options)
		if err != nil {
			return err
		}
		return errors.Join(run(c, tensors[index], plain), c.Close())
	})
	j.end(true)
}

// Each rank adds to all rows just before each save and just after it, with no barrier of its own.
func TestACheckpointHasATensorAsOfItsStep(t *testing.T) {
	for name, memory := range map[string]int64{"buffered": 0, "streamed": 1} {
		t.Run(name, func(t *testing.T) {
			options, once := rank.CheckpointOptions{Path: t.TempDir(), Every: 2, MemoryBytes: memory}, counting(savedRows*savedWidth)
			j := startAttempt(t, apart, 0, startVaults(t))
			withTensor(j, nil, options, func(c *rank.Checkpoints, tensor *rank.Tensor[int32], plain []int32) (err error) {
				copy(plain, once)
				for step := int64(1); step <= 5 && err == nil; step++ {
					if err = tensor.AddRange(j.ctx, 0, once); err == nil {
						_, err = c.Step(j.ctx, step)
					}
				}
				return errors.Join(err, c.Wait(j.ctx))
			})
			want := slices.Clone(once)
			for i := range want {
				want[i] *= 2 * 4 // ranks and steps
			}
			resume := func(j *job, bounds []int64) {
				withTensor(j, bounds, options, func(c *rank.Checkpoints, tensor *rank.Tensor[int32], plain []int32) error {
					step, err := c.Resume(j.ctx)
					all := make([]int32, len(want))
					err = errors.Join(err, tensor.ReadRange(j.ctx, 0, all))
					assert.Equal(t, []any{int64(4), want, once[:6]}, []any{step, all, plain})
					return err
				})
			}
			resume(startAttempt(t, apart, 0, startVaults(t)), []int64{0, 2, savedRows})
			resume(startAttempt(t, trainers(3), 0, startVaults(t)), []int64{0, 0, savedRows})
		})
	}
}

func TestARankThatCannotSaveKeepsNoOtherWaiting(t *testing.T) {
	j := startAttempt(t, trainers(3), 0, startVaults(t))
	tensors, options := openAll(j, []int64{4}, rank.TensorOptions[int32]{}), rank.CheckpointOptions{Path: t.TempDir(), Blocking: true}
	for _, err := range j.errors(func(index int, s *rank.Session) error {
		c, err := s.Checkpoints(j.ctx, rank.State{"table": tensors[index]}, options)
		if err != nil {
			return err
		}
		defer c.Close()
		if index == 2 {
			assert.NoError(t, tensors[index].Close())
		}
		return c.Save(j.ctx, 1)
	}) {
		assert.ErrorContains(t, err, "has been closed")
	}
	openAll(j, []int64{4}, rank.TensorOptions[int32]{})
}
