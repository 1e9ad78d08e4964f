//go:build linux

package rank_test

import (
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank"
)

func TestPythonAndGoLoadEachOthersCheckpoints(t *testing.T) {
	if err := exec.Command("python3", "-c", "import numpy").Run(); err != nil {
		t.Skip("it needs python3 with NumPy:", err)
	}
	folder, alone := t.TempDir(), []roster.Rank{{Role: "train"}}
	weights, rate, best, seen := []float32{1, 2, 3, 4, 5, 6}, 1.0, math.Inf(1), map[string]int{"a": 1}
	state := rank.State{"weights": rank.ArrayOf(weights, 2, 3), "rate": &rate, "best": &best, "seen": &seen}
	inGo := func(work func(*job, *rank.Checkpoints)) {
		j := startAttempt(t, alone, 0, startVaults(t))
		c, err := j.sessions[0].Checkpoints(j.ctx, state, rank.CheckpointOptions{Path: folder})
		require.NoError(t, err)
		work(j, c)
		assert.NoError(t, c.Close())
		j.end(true)
	}
	inGo(func(j *job, c *rank.Checkpoints) { require.NoError(t, c.Save(j.ctx, 1)) })

	j := startAttempt(t, alone, 0, startVaults(t))
	python := exec.CommandContext(j.ctx, "python3", "testdata/exchange.py", folder)
	python.Env = append(os.Environ(), "PYTHONPATH=../python")
	for name, value := range j.environment(0) {
		python.Env = append(python.Env, name+"="+value)
	}
	output, err := python.CombinedOutput()
	require.NoError(t, err, "%s", output)
	j.end(true)

	inGo(func(j *job, c *rank.Checkpoints) {
		step, err := c.Resume(j.ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 2, step)
	})
	assert.Equal(t, []any{[]float32{-1, -2, -3, -4, -5, -6}, 0.5, math.Inf(-1), map[string]int{"b": 2}}, []any{weights, rate, best, seen})
}
