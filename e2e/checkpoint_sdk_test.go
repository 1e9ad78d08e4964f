//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPyTorchResumesBitForBitAndOnOtherWorldSizes(t *testing.T) {
	script := testdata("checkpoint_torch.py")
	u := newUser(t, nil).with("PATH=" + filepath.Dir(raceBuild) + ":" + os.Getenv("PATH"))
	u.up("--agents", "2", "--slots", "3")
	assert.Equal(t, strings.Repeat("done\n", 3), u.ok("run", "--grace", "2", "--nproc-per-node", "3", script, "save"))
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
