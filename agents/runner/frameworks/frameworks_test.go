package frameworks_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/agents/runner/frameworks"
)

func TestOnlyWhatIsMissingIsAdded(t *testing.T) {
	type variables = map[string]string
	for name, c := range map[string]struct{ given, added variables }{
		"on CPUs":    {nil, variables{"PL_TRAINER_NUM_NODES": "3", "PL_TRAINER_DEVICES": "2", "ACCELERATE_USE_CPU": "true"}},
		"on GPUs":    {variables{"CUDA_VISIBLE_DEVICES": "0,1"}, variables{"PL_TRAINER_NUM_NODES": "3", "PL_TRAINER_DEVICES": "2"}},
		"user's own": {variables{"ACCELERATE_USE_CPU": "false", "PL_TRAINER_DEVICES": ""}, variables{"PL_TRAINER_NUM_NODES": "3"}},
	} {
		env := variables{"CUDA_VISIBLE_DEVICES": ""}
		maps.Copy(env, c.given)
		want := maps.Clone(env)
		maps.Copy(want, c.added)
		frameworks.Inform(env, 3, 2)
		assert.Equal(t, want, env, name)
	}
	alone := variables{}
	frameworks.Inform(alone, 1, 1)
	assert.Empty(t, alone)
}
