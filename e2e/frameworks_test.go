//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// team is a user of a real cluster, whose nodes have their own folders and none of the user's environment.
type team struct{ user }

func newTeam(t *testing.T, code string, nodes ...string) team {
	u := newUser(t, nil).running(plainBuild).with("HF_HUB_OFFLINE=1")
	require.NoError(t, os.CopyFS(u.folder, os.DirFS(code)))
	u.with("OMP_NUM_THREADS=1").boxes(nodes...)
	return team{u}
}

// train runs a job to its end, and returns its output.
func (u team) train(arguments string) string {
	u.t.Helper()
	return u.ok(append([]string{"run"}, strings.Fields(arguments)...)...)
}

// oneWorld returns the digest of the weights that all ranks have ended with.
func (u team) oneWorld(output string, ranks int) string {
	u.t.Helper()
	reports := regexp.MustCompile(`(?m)^model: weights=(\w+) world=(\d+)`).FindAllStringSubmatch(output, -1)
	require.Len(u.t, reports, ranks, output)
	for _, report := range reports {
		assert.Equal(u.t, []string{reports[0][1], fmt.Sprint(ranks)}, report[1:])
	}
	return reports[0][1]
}

// unchanged proves that a script's two ranks start warm, split the data, and learn the same weights, which it returns.
func (u team) unchanged(script, library string) string {
	output := u.train("--nnodes 2 --on a,b " + script)
	assert.Len(u.t, regexp.MustCompile(`(?m)^model: .* own_rows=16 preloaded=.*`+library).FindAllString(output, -1), 2, output)
	return u.oneWorld(output, 2)
}

func (u team) savedSteps(job string) (steps []int64) {
	for _, c := range fromJSON[[]client.Checkpoint](u.user, "checkpoints", "list", job) {
		steps = append(steps, c.Step)
	}
	return steps
}

func (u team) stepsWith(metric, job string) (steps []int64) {
	server := regexp.MustCompile(`^http://[^/]+`).FindString(u.ok("dashboard"))
	api, err := client.Connect(server, strings.TrimSpace(u.ok("tokens", "create", "reader", "--role", "viewer")))
	require.NoError(u.t, err)
	id := u.job(job).ID
	points, err := client.All[client.MetricPoint](func(cursor *string) (*http.Response, error) {
		return api.ListMetricPoints(u.t.Context(), id, &client.ListMetricPointsParams{Name: &metric, Attempt: new(1), Cursor: cursor})
	})
	require.NoError(u.t, err)
	for _, point := range points {
		steps = append(steps, point.Step)
	}
	return steps
}

// exports checks the weights in a job's newest checkpoint, exported as they are and within the framework's files.
func (u team) exports(job, weights, file string) {
	u.ok("checkpoints", "export", job+"@latest", "exported.safetensors")
	u.ok("checkpoints", "export", job+"@latest", "exported", "--files")
	digests := u.running("python").ok("digests.py", "exported.safetensors", filepath.Join("exported", file))
	assert.Equal(u.t, []string{weights, weights}, strings.Fields(digests))
	leftovers, _ := filepath.Glob(filepath.Join(u.nodeDir("*"), "jobs/*/*/.rankyard-*"))
	more, _ := filepath.Glob(filepath.Join(u.nodeDir("*"), "jobs/*/.rankyard-*"))
	assert.Empty(u.t, slices.Concat(leftovers, more))
}

// movesAndGrows has a job that never saves by itself save, end by a command, and go on with three ranks on other nodes.
func (u team) movesAndGrows(script, ending string) {
	running := u.start(strings.Fields("run --name endless --nnodes 2 --on a,b --env STEPS=1000000 " + script)...)
	running.awaitOutput("model begins after 0")
	path := strings.TrimSpace(u.ok("save", "endless"))
	u.ok(ending, "endless")
	running.wait()
	steps := u.savedSteps("endless")
	require.Greater(u.t, steps[0], steps[1])
	assert.Equal(u.t, filepath.Base(path), fmt.Sprint(steps[1]))

	output := u.ok("resume", "endless", "--name", "grown", "--nnodes", "3", "--on", "c,d,e", "--env", fmt.Sprint("STEPS=", steps[0]+5))
	assert.Equal(u.t, 3, strings.Count(output, fmt.Sprintf("model begins after %d\n", steps[0])), output)
	u.oneWorld(output, 3)
}

// outside runs a script in no job, where there is no rankyard program either.
func (u team) outside(script string) {
	output := u.with("PYTHONPATH="+filepath.Join(repository, "sdk/python"), "RANKYARD_BIN=/missing", "STEPS=3").running("python").ok(script)
	u.oneWorld(output, 1)
}

func newFrameworkTeam(t *testing.T, modules ...string) team {
	testkit.Python(t, modules...)
	return newTeam(t, testdata("frameworks"), "a", "b", "c", "d", "e")
}

func TestFrameworkAccelerate(t *testing.T) {
	newFrameworkTeam(t, "accelerate").unchanged("with_accelerate.py", "accelerate")
}

func TestFrameworkTrainer(t *testing.T) {
	u := newFrameworkTeam(t, "transformers", "accelerate")
	unbroken := u.unchanged("with_trainer.py", "transformers.trainer")

	// The rank dies when Trainer has written step 9, and Rankyard has not yet taken it.
	output := u.train("--name broken --nnodes 2 --on a,b --max-restarts 1 --env DIE_AT=saving-9 with_trainer_callback.py")
	assert.Equal(t, unbroken, u.oneWorld(output, 2))
	assert.Equal(t, 2, strings.Count(output, "model begins after 6\n"), output)
	preludes := regexp.MustCompile(`prelude: weights=\w+`).FindAllString(output, -1)
	assert.Equal(t, slices.Repeat(preludes[:1], 4), preludes, "a training that had finished makes no more steps")
	assert.Equal(t, []int64{14, 12, 9, 4, 3}, u.savedSteps("broken"), "save_total_limit holds for each training")
	assert.Equal(t, []int64{7, 8, 9, 10, 11, 12, 13, 14}, u.stepsWith("train/loss", "broken"))
	u.exports("broken", unbroken, "checkpoint-14/model.safetensors")
	assert.FileExists(t, filepath.Join(u.folder, "exported/checkpoint-14/rng_state_1.pth"))

	u.movesAndGrows("with_trainer_callback.py", "stop")
	assert.Equal(t, client.JobStateStopped, u.job("endless").State)
	u.outside("with_trainer_callback.py")
}

func TestFrameworkTrainerUnderALauncher(t *testing.T) {
	u := newFrameworkTeam(t, "transformers", "accelerate")
	output := u.train("--launcher --nproc-per-node 2 --max-restarts 1 --env DIE_AT=saving-9 torchrun with_trainer_callback.py")
	assert.Equal(t, 2, strings.Count(output, "model begins after 6\n"), output)
	u.oneWorld(output, 2)
}

func TestFrameworkLightning(t *testing.T) {
	u := newFrameworkTeam(t, "lightning")
	unbroken := u.unchanged("with_lightning.py", "lightning")

	output := u.train("--name broken --nnodes 2 --on a,b --max-restarts 1 --env DIE_AT=step-11 with_lightning_callback.py")
	assert.Equal(t, unbroken, u.oneWorld(output, 2))
	assert.Equal(t, 2, strings.Count(output, "model begins after 8\n"), output)
	assert.Equal(t, []int64{16}, u.savedSteps("broken"), "save_top_k holds")
	assert.Equal(t, []int64{8, 9, 10, 11, 12, 13, 14, 15}, u.stepsWith("loss", "broken"), "Lightning counts from 0")
	u.exports("broken", unbroken, "epoch=3-step=16.ckpt")

	u.movesAndGrows("with_lightning_callback.py", "cancel")
	u.outside("with_lightning_callback.py")
}

// The scripts' scores are best at step 2, and they die at step 7. The job then goes on elsewhere.
func TestFrameworksKeepTheirBestCheckpoint(t *testing.T) {
	u := newFrameworkTeam(t, "transformers", "accelerate", "lightning")
	for script, ending := range map[string]int{"best_with_trainer.py": 8, "best_with_lightning.py": 10} {
		first := u.start(strings.Fields("run --name first --nnodes 2 --on a,b --env DIE_AT=step-7 " + script)...).wait()
		best := regexp.MustCompile(`step 2 has (\w+)`).FindStringSubmatch(first.stdout)
		require.NotNil(t, best, first.stderr)
		assert.Equal(t, []int64{6, 2}, u.savedSteps("first"), script)
		require.NoError(t, os.RemoveAll(u.jobFolder("a", u.job("first").ID))) // or loopback would share it

		for _, name := range []string{"moved", "finished"} {
			output := u.ok("resume", "first", "--name", name, "--on", "c,d", "--env", "DIE_AT=")
			assert.Equal(t, best[1], u.oneWorld(output, 2), "%s, %s", script, name)
			assert.Equal(t, 2, strings.Count(output, fmt.Sprintf("ended at step %d\n", ending)), output)
		}
	}
}
