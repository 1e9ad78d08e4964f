//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestWordVectorsFindRelatedWords(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", filepath.Join(repository, "examples/word_vectors/train.py"), "--steps", "150", "--show", "true")
	assert.Regexp(t, `^true: .*\bfalse\b`, output)
}

func TestRetrieverLearnsFromAnIndexThatFollowsIt(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	require.NoError(t, os.CopyFS(u.folder, os.DirFS(filepath.Join(repository, "examples/retriever"))))
	u.up("--agents", "2", "--slots", "2")
	output := u.ok("run", "-f", "job.yaml", "--env", "ARGS=--passages 600 --steps 40 --rebuild-every 10")

	recall := func(stage string) (percent float64) {
		match := regexp.MustCompile(`(?m)^` + stage + `: .*recall@10 (\S+)%`).FindStringSubmatch(output)
		require.NotNil(t, match, output)
		percent, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		return percent
	}
	assert.Greater(t, recall("trained"), recall("untrained")+15, output)
	assert.Contains(t, output, "index: 4 versions")
}

// It runs alone, since each rank takes gigabytes.
func TestAFineTuningSurvivesAKillAndItsModelIsFetched(t *testing.T) {
	testkit.Python(t, "transformers", "accelerate")
	models := filepath.Join(repository, ".tools/models")
	if found, _ := filepath.Glob(models + "/hub/*distilgpt2/snapshots/*/model.safetensors"); found == nil {
		fmt.Fprintf(os.Stderr, "SKIPPED %s: run tools/install test to fetch its model\n", t.Name())
		t.SkipNow()
	}
	u := team{newLoneUser(t, nil).running(plainBuild).with("HF_HUB_OFFLINE=1", "HF_HOME="+models)}
	require.NoError(t, os.CopyFS(u.folder, os.DirFS(filepath.Join(repository, "examples/finetune"))))
	u.with("OMP_NUM_THREADS=1").boxes("a", "b")

	running := u.start(strings.Fields("run --name newton --nnodes 2 --max-restarts 1 train.py --steps 12 --save-every 6 --log-every 1 --length 16")...)
	running.awaitOutput("'loss'")
	saved := u.awaitJob("newton", "a checkpoint", func(client.Job) bool { return len(u.savedSteps("newton")) > 0 })
	kill(t, *saved.Attempts[0].Ranks[1].PID)
	running.awaitOutput("SIGKILL")
	ended := running.wait()
	require.Zero(t, ended.code, ended.stderr)
	assert.Equal(t, int64(7), u.stepsWith("train/loss", "newton")[0], "the second attempt goes on from the checkpoint")

	u.ok("cp", "newton:model", ".")
	const prompt = "Do not the Rays of Light"
	generate := func(model string) string { return u.running("python").ok("generate.py", model, prompt) }
	tuned := generate("model")
	assert.Regexp(t, "^"+prompt+`.* \w+ \w+`, tuned)
	assert.NotEqual(t, generate("distilbert/distilgpt2"), tuned)
}
