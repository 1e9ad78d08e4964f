//go:build linux

package rank_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const tableRows, tableColumns = 6, 40_000

// model is one rank's state, which follows from the step.
type model struct {
	*rank.Checkpoints
	state    rank.State
	weights  []float32
	table    []int32 // rows of a sharded one
	firstRow int
	best     float64
	seen     map[string]int64
}

func openModels(j *job, options rank.CheckpointOptions) []*model {
	models := make([]*model, len(j.sessions))
	j.each(func(index int, s *rank.Session) (err error) {
		rows := tableRows / s.WorldSize()
		m := &model{weights: make([]float32, 6), table: make([]int32, rows*tableColumns), firstRow: rows * index}
		m.state = rank.State{
			"weights": rank.ArrayOf(m.weights, 2, 3), "nothing": rank.ArrayOf([]bool{}), "best": &m.best, "seen": &m.seen,
			"table": rank.ArrayOf(m.table, rows, tableColumns).Shard([]int{tableRows, tableColumns}, []int{m.firstRow, 0}),
		}
		if m.Checkpoints, err = s.Checkpoints(j.ctx, m.state, options); err == nil {
			j.t.Cleanup(func() { assert.NoError(j.t, m.Close()) })
		}
		models[index] = m
		return err
	})
	return models
}

func (m *model) train(step int64) {
	for i := range m.weights {
		m.weights[i] = float32(step) + float32(i)/8
	}
	for i := range m.table {
		m.table[i] = int32(step)<<24 + int32(m.firstRow*tableColumns+i)
	}
	m.best, m.seen = math.Inf(1), map[string]int64{fmt.Sprint(step): step}
}

func (m *model) assertAt(t *testing.T, step int64) {
	want := &model{weights: slices.Clone(m.weights), table: slices.Clone(m.table), firstRow: m.firstRow}
	want.train(step)
	assert.Equal(t, []any{want.weights, want.best, want.seen}, []any{m.weights, m.best, m.seen})
	assert.True(t, slices.Equal(want.table, m.table), "the table from row %d", m.firstRow)
}

// train returns once the saves are durable, with the state changed again.
func train(j *job, models []*model, steps int64, saves ...int64) {
	j.each(func(index int, _ *rank.Session) error {
		m := models[index]
		for step := int64(1); step <= steps; step++ {
			m.train(step)
			saved, err := m.Step(j.ctx, step)
			if err != nil {
				return err
			}
			assert.Equal(j.t, slices.Contains(saves, step), saved, "step %d", step)
		}
		m.train(99)
		return m.Wait(j.ctx)
	})
}

func resume(j *job, models []*model, want int64) {
	j.each(func(index int, _ *rank.Session) error {
		step, err := models[index].Resume(j.ctx)
		if assert.Equal(j.t, want, step) && want > 0 {
			models[index].assertAt(j.t, want)
		}
		return err
	})
}

// saveInJob has a job of three ranks save steps 2 and 4, and end.
func saveInJob(t *testing.T, options rank.CheckpointOptions) (*job, rank.CheckpointOptions) {
	options.Path, options.Every = t.TempDir(), 2
	j := startAttempt(t, trainers(3), 0, startVaults(t))
	train(j, openModels(j, options), 5, 2, 4)
	j.end(true)
	return j, options
}

func TestTheNextAttemptResumesFromMemory(t *testing.T) {
	vaults, options := startVaults(t), rank.CheckpointOptions{Path: t.TempDir(), Every: 2, MemoryEvery: 3}
	j := startAttempt(t, trainers(3), 0, vaults)
	models := openModels(j, options)
	resume(j, models, 0)
	latest, err := models[2].Latest(j.ctx)
	require.NoError(t, err)
	assert.Nil(t, latest)
	train(j, models, 3, 2, 3)
	j.end(false)

	j = startAttempt(t, trainers(3), 1, vaults)
	models = openModels(j, options)
	resume(j, models, 3)
	assert.Contains(t, j.noticed(), "restored from memory")
	latest, err = models[2].Latest(j.ctx)
	require.NoError(t, err)
	assert.Equal(t, &rank.Checkpoint{Step: 2, Path: filepath.Join(options.Path, "2")}, latest)
	assert.NoError(t, models[2].Ping(j.ctx))
	j.end(true)
}

func TestAnotherWorldSizeLoadsFromStorage(t *testing.T) {
	_, options := saveInJob(t, rank.CheckpointOptions{})
	options.ReadOnly = true
	j := startAttempt(t, trainers(2), 0, startVaults(t))
	models := openModels(j, options)
	resume(j, models, 4)
	j.each(func(index int, _ *rank.Session) error {
		m := models[index]
		step, err := m.Load(j.ctx, filepath.Join(options.Path, "2"), "weights")
		assert.Equal(t, []any{int64(2), float32(2), map[string]int64{"4": 4}}, []any{step, m.weights[0], m.seen})
		assert.ErrorContains(t, m.Save(j.ctx, 5), "only to read")
		return err
	})
}

func TestAStateThatDoesNotFitFailsAllRanksAndChangesNothing(t *testing.T) {
	_, options := saveInJob(t, rank.CheckpointOptions{})
	j := startAttempt(t, trainers(2), 0, startVaults(t))
	models := openModels(j, options)
	for name, value := range map[string]any{"weights": rank.ArrayOf(make([]float32, 6), 3, 2), "seen": new(0), "best": rank.ArrayOf([]float64{0}), "extra": new(0)} {
		before, had := models[1].state[name]
		models[1].state[name] = value
		for index, err := range j.errors(func(index int, _ *rank.Session) error {
			_, err := models[index].Resume(j.ctx)
			return err
		}) {
			assert.ErrorContains(t, err, `"`+name+`"`)
			assert.Zero(t, models[index].table[0])
			assert.Zero(t, models[index].best)
		}
		if models[1].state[name] = before; !had {
			delete(models[1].state, name)
		}
	}
	resume(j, models, 4)
}

func TestADamagedCheckpointIsPassedOver(t *testing.T) {
	_, options := saveInJob(t, rank.CheckpointOptions{})
	damage := func(step string) {
		files, _ := filepath.Glob(filepath.Join(options.Path, step, "*.safetensors"))
		require.NotEmpty(t, files)
		data, err := os.ReadFile(files[0])
		require.NoError(t, err)
		data[len(data)/2]++
		require.NoError(t, os.WriteFile(files[0], data, 0o600))
	}
	j := startAttempt(t, trainers(3), 0, startVaults(t))
	models := openModels(j, options)
	damage("4")
	resume(j, models, 2)
	assert.Contains(t, j.noticed(), "WARNING")
	damage("2")
	for _, err := range j.errors(func(index int, _ *rank.Session) error {
		_, err := models[index].Resume(j.ctx)
		return err
	}) {
		assert.ErrorIs(t, err, rank.ErrCorrupt)
	}
}

func TestASaveStreamsWhenMemoryIsShort(t *testing.T) {
	j, options := saveInJob(t, rank.CheckpointOptions{MemoryBytes: 1024})
	assert.Contains(t, j.noticed(), "stream to storage")
	j = startAttempt(t, trainers(2), 0, startVaults(t))
	resume(j, openModels(j, options), 4)
}

func TestAStateCanGrowAndNeedSeveralFrames(t *testing.T) {
	j := startAttempt(t, trainers(2), 0, startVaults(t))
	models, long := openModels(j, rank.CheckpointOptions{Path: t.TempDir(), Every: 10}), strings.Repeat("x", protocol.MaxBody+1)
	j.each(func(index int, _ *rank.Session) error {
		m, text, own := models[index], long, slices.Repeat([]uint8{uint8(index + 1)}, 1<<20)
		m.state["text"], m.state["own"] = &text, rank.ArrayOf(own)
		assert.NoError(t, m.Save(j.ctx, 1))
		assert.NoError(t, m.Wait(j.ctx))
		text, own[len(own)-1] = "", 0
		_, err := m.Resume(j.ctx)
		assert.True(t, text == long)
		assert.EqualValues(t, index+1, own[len(own)-1])
		return err
	})
}

func TestAllRanksAreToldToStopAtOneStep(t *testing.T) {
	j := startAttempt(t, trainers(3), 0, startVaults(t))
	models := openModels(j, rank.CheckpointOptions{Path: t.TempDir()})
	for _, attempt := range j.attempts {
		attempt.Order(checkpoint.Orders{Stop: true})
	}
	steps := make([]int64, len(models))
	for index, err := range j.errors(func(index int, _ *rank.Session) (err error) {
		for err == nil {
			steps[index]++
			_, err = models[index].Step(j.ctx, steps[index])
		}
		return err
	}) {
		assert.ErrorIs(t, err, rank.ErrStop)
		latest, err := models[index].Latest(j.ctx)
		require.NoError(t, err)
		assert.Equal(t, steps[index], latest.Step)
	}
}

func TestARankWithNothingToGiveFailsTheSave(t *testing.T) {
	j := startAttempt(t, trainers(2), 0, startVaults(t))
	models := openModels(j, rank.CheckpointOptions{Path: t.TempDir()})
	models[1].state["bad"] = 1
	assert.NoError(t, models[0].Save(j.ctx, 1))
	assert.ErrorContains(t, models[1].Save(j.ctx, 1), `"bad"`)
	assert.ErrorContains(t, models[0].Wait(j.ctx), `"bad"`)
}

func TestAWaitCanBeGivenUp(t *testing.T) {
	j := startAttempt(t, trainers(2), 0, startVaults(t))
	models := openModels(j, rank.CheckpointOptions{Path: t.TempDir()})
	require.NoError(t, models[0].Save(j.ctx, 1))
	assert.ErrorIs(t, models[0].Wait(j.within(50*time.Millisecond)), rank.ErrTimeout)
	ctx, cancel := context.WithCancel(j.ctx)
	time.AfterFunc(20*time.Millisecond, cancel)
	assert.ErrorIs(t, models[0].Wait(ctx), context.Canceled)
	require.NoError(t, models[1].Save(j.ctx, 1))
	assert.NoError(t, models[0].Wait(j.ctx))
}
