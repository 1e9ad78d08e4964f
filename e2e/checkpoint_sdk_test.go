//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPyTorchResumesBitForBitAndOnOtherWorldSizes(t *testing.T) {
	script := testdata("checkpoint_torch.py")
	u := newUser(t, nil).with("PATH=" + filepath.Dir(raceBuild) + ":" + os.Getenv("PATH"))
	u.up("--agents", "3", "--slots", "2")
	assert.Equal(t, strings.Repeat("done\n", 3), u.ok("run", "--grace", "2", "--nnodes", "3", script, "save"))
	assert.Equal(t, strings.Repeat("done\n", 4), u.ok("run", "--grace", "2", "--nnodes", "2", "--nproc-per-node", "2", script, "load"))
}

func TestAScriptOutsideAnyJobSavesStopsAndResumes(t *testing.T) {
	u := newUser(t, map[string]string{"stop": "5\n", "alone.py": `
import rankyard as ry
state = {"seen": []}
checkpoints = ry.Checkpoints(state, "saved", every=8, stop_file="stop")
for step in range(checkpoints.resume() + 1, 9):
    state["seen"].append(step)
    checkpoints.step(step)
print(state["seen"])
`}).with("PYTHONPATH="+filepath.Join(repository, "sdk/python"), "RANKYARD_BIN="+raceBuild)
	assert.Empty(t, u.running("python").ok("alone.py"))
	assert.Equal(t, "[1, 2, 3, 4, 5, 6, 7, 8]\n", u.running("python").ok("alone.py"))
	assert.Equal(t, "0", u.awaitFile("stop", 0))
	u.ok("checkpoints", "verify", "saved/5")
	u.ok("checkpoints", "verify", "saved/8")
}

func TestStoppingSavesEveryManagerThatIsInStep(t *testing.T) {
	u := newUser(t, map[string]string{"gan.py": `
import itertools, rankyard as ry
best, generator, critic = (ry.Checkpoints({name: 1}, name) for name in ("best", "generator", "critic"))
for step in itertools.count(1):
    generator.step(step)
    critic.step(step)
    best.save(0)
    if step == 1:
        print("training")
`})
	u.up("--agents", "2")
	run := u.start("run", "--nnodes", "2", "gan.py")
	run.awaitOutput("training")
	u.ok("stop", "gan")
	var steps []string
	for _, folder := range []string{"generator", "critic"} {
		manifests, _ := filepath.Glob(filepath.Join(u.folder, folder, "*/*.manifest.json"))
		require.Len(t, manifests, 1)
		steps = append(steps, filepath.Base(filepath.Dir(manifests[0])))
	}
	assert.Equal(t, steps[0], steps[1])
}

func TestACheckpointThatIsShippedWithTheCodeLoads(t *testing.T) {
	const start = "import numpy as np, rankyard as ry\nstate = {'w': np.zeros(2)}\n"
	u := newUser(t, map[string]string{
		"save.py": start + "state['w'] += 7\nry.Checkpoints(state, 'init').save(3)",
		"load.py": start + "print(ry.Checkpoints(state).load('init/3'), state['w'])",
	})
	u.up("--agents", "2")
	u.ok("run", "save.py")
	assert.Equal(t, strings.Repeat("3 [7. 7.]\n", 2), u.ok("run", "--ship", "--nnodes", "2", "load.py"))
}
