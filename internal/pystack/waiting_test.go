//go:build linux

package pystack

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestOnlyTheRankThatIsAheadWaits(t *testing.T) {
	python, store := testkit.Python(t, "torch"), filepath.Join(t.TempDir(), "store")
	ahead, late := start(t, python, "testdata/ddp.py", "0", store), start(t, python, "testdata/ddp.py", "1", store)
	for _, stage := range []string{"init", "backward", "all_reduce", "work", "recv", "barrier"} {
		require.Equal(t, stage, ahead.line(t))
		require.Equal(t, stage, late.line(t))
		testkit.Await(t, "a wait in "+stage, func() bool {
			g, _ := ahead.Glance()
			return g.Waiting && ahead.Stack().Waiting
		})
		require.True(t, slices.ContainsFunc(ahead.Stack().Threads[0].Frames, func(f job.Frame) bool { return f.Function == stage }))
		require.False(t, late.Stack().Waiting, stage)
		late.proceed(t)
	}
	require.Equal(t, "save", ahead.line(t))
	require.False(t, ahead.Stack().Waiting)
}

func TestWhatCountsAsWaiting(t *testing.T) {
	folders := strings.NewReplacer("torch/", "/env/lib/python3.12/site-packages/torch/", "sdk/", "/run/rankyard/", "std/", "/env/lib/python3.12/")
	for _, c := range []struct {
		calls           string // the innermost first
		asleep, running bool
	}{
		{"train.py:main", false, false},
		{"std/threading.py:wait train.py:main", false, false},
		{"torch/distributed/distributed_c10d.py:barrier", true, true},
		{"torch/distributed/distributed_c10d.py:get_rank", true, false},
		{"torch/autograd/graph.py:_engine_run_backward", true, false},
		{"train.py:hook torch/autograd/graph.py:_engine_run_backward", false, false},
		{"torch/nn/modules/linear.py:forward torch/nn/parallel/distributed.py:forward", false, false},
		{"torch/cuda/streams.py:synchronize torch/distributed/fsdp/_runtime_utils.py:_unshard", true, false},
		{"std/threading.py:wait std/queue.py:get torch/utils/data/dataloader.py:_try_get_data", false, false},
		{"std/threading.py:join torch/distributed/checkpoint/filesystem.py:_write_data", false, false},
		{"torch/serialization.py:_save", false, false},
		{"sdk/_wire.py:linger sdk/_session.py:request sdk/_group.py:call", true, true},
		{"sdk/_wire.py:receive sdk/_session.py:ask sdk/_checkpoints.py:_save", false, false},
		{"sdk/_wire.py:receive sdk/_dataset.py:__iter__", false, false},
		{"sdk/_background.py:_block sdk/_background.py:wait train.py:main", true, true},
		{"sdk/_background.py:_block sdk/_background.py:wait sdk/_copying.py:finish", false, false},
	} {
		var calls []call
		for name := range strings.FieldsSeq(folders.Replace(c.calls)) {
			file, function, _ := strings.Cut(name, ":")
			calls = append(calls, call{&code{file: file, name: function, verdict: verdictOn(file, function)}, 1})
		}
		for isAsleep, want := range map[bool]bool{true: c.asleep, false: c.running} {
			_, waiting := new(interpreter).waiting(slices.Values(calls), isAsleep)
			assert.Equal(t, want, waiting, "%s, asleep: %t", c.calls, isAsleep)
		}
	}
}
