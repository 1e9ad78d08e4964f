//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runCycle starts testdata/index/cycle.py, with its checkpoints in the user's folder.
func (u user) runCycle(trainers, builders, seed, steps, kills int, flags ...string) *process {
	command := fmt.Sprint("python ", filepath.Join(repository, "e2e/testdata/index/cycle.py"), " ", seed, " ", steps, " ", kills)
	u.write(map[string]string{"job.yaml": fmt.Sprintf(
		"{name: cycle, max_restarts: %d, roles: {train: {nodes: %d, command: %s}, index: {nodes: %d, command: %[3]s}}}", kills, trainers, command, builders)})
	return u.start(append([]string{"run", "-f", "job.yaml"}, flags...)...)
}

func (p *process) succeeds(t *testing.T) result {
	t.Helper()
	r := p.wait()
	require.Zero(t, r.code, r.stdout+r.stderr)
	require.NotContains(t, r.stdout+r.stderr, "AssertionError")
	return r
}

func TestTheIndexsCallsOnTwoRoles(t *testing.T) {
	command := "python -m pytest -q -x -p no:cacheprovider " + filepath.Join(repository, "e2e/testdata/index/calls.py")
	u := newUser(t, map[string]string{
		"job.yaml": fmt.Sprintf("{grace: 2s, roles: {train: {nodes: 2, command: %s}, index: {ranks_per_node: 2, command: %[1]s}}}", command),
	})
	u.up("--agents", "3", "--slots", "2")
	assert.Regexp(t, `\d+ passed`, u.start("run", "--prefix", "-f", "job.yaml").succeeds(t).stdout)
}

func TestTheIndexsCycleHoldsUnderDelaysAndKills(t *testing.T) {
	for seed := range 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			u := newUser(t, nil)
			u.up("--agents", fmt.Sprint(2+2*seed), "--slots", fmt.Sprint(2-seed))
			r := u.runCycle(2, 2, seed, 130, 4).succeeds(t)
			assert.Contains(t, r.stdout, "waits True")
			assert.NotContains(t, r.stdout+r.stderr, "is lost, and a new one")
			assert.Greater(t, len(u.job("cycle").Attempts), 2)
		})
	}
}

func TestAnotherJobResumesWithItsVersionOrOpensOne(t *testing.T) {
	u := newUser(t, map[string]string{"open.py": `
import sys, rankyard as ry
index = ry.Index.open(sys.argv[1])
print(len(index), index.search([1, 0], 2)[1].tolist())
`})
	u.up("--agents", "3")
	u.runCycle(2, 1, 0, 58, 0).succeeds(t)
	manifests := func() []string {
		found, err := filepath.Glob(filepath.Join(u.home, "local/storage/jobs", u.job("cycle").ID, "passages.index/*/*.manifest.json"))
		require.NoError(t, err)
		return found
	}
	// Those of two checkpoints in storage and two in memory, the one in use, and the last.
	first := manifests()
	require.NotEmpty(t, first)
	assert.LessOrEqual(t, len(first), 6)
	assert.Equal(t, "50 [49, 48]\n", u.ok("run", "open.py", filepath.Dir(filepath.Dir(first[0]))))
	assert.Contains(t, u.fails("run", "open.py", "run/40"), "is a checkpoint, not a version of an index")

	require.NoError(t, os.RemoveAll(filepath.Join(u.folder, "run/40"))) // the version of step 20 is long out of use
	r := u.runCycle(1, 1, 0, 58, 0).succeeds(t)
	assert.Contains(t, r.stdout, "from 20 ")

	for _, manifest := range manifests() {
		require.NoError(t, os.Remove(manifest))
	}
	r = u.with("LOSES_VERSION=1").runCycle(1, 2, 0, 58, 0).succeeds(t)
	assert.Contains(t, r.stdout+r.stderr, "is lost, and a new one will be built")
}

func TestTheIndexsCycleNeedsNoServer(t *testing.T) {
	u := newUser(t, nil)
	cluster := u.up("--agents", "4", "--slots", "1")
	u.with("GATE=go").runCycle(2, 2, 0, 60, 0, "--detach").succeeds(t)
	u.awaitFile("arrived", 1)
	kill(t, cluster.ServerPID)
	u.signal("go")
	u.awaitFile("finished", 1)
	u.up("--agents", "4", "--slots", "1")
	u.ok("wait", "cycle")
}

func TestAnIndexWithOneSideMissingEnds(t *testing.T) {
	const made = "import rankyard as ry\nindex = ry.Index('a', 1, None)\n"
	u := newUser(t, map[string]string{
		"train.py": made + "index.refresh(0)", "build.py": made + "print(list(index.builds()))", "forget.py": made + "for build in index.builds(): pass",
		"no_builder.yaml": "roles: {train: {command: python train.py}, other: {command: 'true'}}",
		"no_trainer.yaml": "roles: {train: {command: 'true'}, index: {command: python build.py}}",
		"forgetful.yaml":  "roles: {train: {command: python train.py}, index: {command: python forget.py}}",
	})
	u.up("--agents", "2", "--slots", "1")
	assert.Contains(t, u.fails("run", "train.py"), "nobody builds the index a: the job has no other role")
	assert.Regexp(t, "nobody builds the index a: other/0 on .* has exited", u.fails("run", "-f", "no_builder.yaml"))
	assert.Equal(t, "[]\n", u.ok("run", "-f", "no_trainer.yaml"))
	assert.Contains(t, u.fails("run", "-f", "forgetful.yaml"), "was left without publish()")
}

func TestAVersionOutlastsARestartWhileAnyCheckpointNamesIt(t *testing.T) {
	u := newUser(t, map[string]string{"best.py": `
import glob, sys, rankyard as ry
index = ry.Index("a", 1, None, max_stale_steps=0, path="versions")
if ry.role() == "index":
    for build in index.builds():
        build.add([0], [[build.step]])
        build.publish()
    sys.exit()
checkpoints = ry.Checkpoints({"index": index}, "run", every=1, keep=1)
for step in range(checkpoints.resume() + 1, 12):
    index.refresh(step)
    checkpoints.step(step)
    checkpoints.wait()
    if step == 2:
        ry.Checkpoints({"index": index}, "best").save(step)
    if step == 5:
        sys.exit(1)
checkpoints.load("best")
print(index.version, index.vectors(0), sorted(int(path.split("/")[1]) for path in glob.glob("versions/*/*.json")))
`, "job.yaml": "{max_restarts: 1, roles: {train: {command: python best.py}, index: {command: python best.py}}}"})
	u.up("--slots", "2")
	// The checkpoint of step 9 was still in memory when version 11 was stored.
	assert.Equal(t, "2 [2.] [2, 9, 10, 11]\n", u.ok("run", "-f", "job.yaml"))
}
