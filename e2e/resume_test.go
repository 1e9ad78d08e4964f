//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

func TestResumeKeepsCodeFolderAndCheckpoints(t *testing.T) {
	u := newUser(t, map[string]string{"train.py": `
import argparse, os, rankyard as ry
parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int)
checkpoints = ry.Checkpoints({"x": 1}, every=1)
first = checkpoints.resume()
for step in range(first + 1, parser.parse_args().steps + 1):
    checkpoints.step(step)
with open("notes", "a+") as notes:
    notes.write("x")
    notes.seek(0)
    if ry.rank() == 0:
        print(first, ry.world_size(), os.environ["RANKYARD_NODE"], notes.read(), open("setups").read().count("\n"), os.environ["LR"])
`})
	u.boxes("a", "b", "c")
	blocker := u.submit("--on a --nproc-per-node 2", "await never")
	u.awaitRunning(blocker)
	assert.Equal(t, "0 2 b x 1 1\n", u.ok("run", "--nnodes", "2", "--env", "LR=1", "--setup", "echo >> setups", "train.py", "--steps", "3"))
	first := u.job("train")
	u.ok("cancel", blocker)
	u.write(map[string]string{"train.py": "edited since"})

	assert.Equal(t, "3 3 b xx 1 2\n", u.ok("resume", "train", "--nnodes", "3", "--env", "LR=2", "--", "--steps", "5"))
	second := u.job("train")
	assert.Equal(t, first.ID, *second.ResumedFrom)
	assert.Equal(t, "5 1 b xxx 1 2\n", u.ok("resume", "train", "--nnodes", "1"))
	assert.Equal(t, first.ID, u.job("train").Origin)

	assert.Equal(t, "0 2 a x 1 1\n", u.ok("rerun", first.ID))
	assert.Nil(t, u.job("train").ResumedFrom)
	assert.Contains(t, u.fails("resume", "train", "--ship"), "has the old one's code")
}

func TestAJobWithoutCheckpointsWaitsForTheNodeThatHasItsFolder(t *testing.T) {
	u := newUser(t, nil)
	u.boxes("a", "b")
	const counts = "echo >> runs; wc -l < runs"
	u.ok(shell("--name own", counts)...)
	blocker := u.submit("--on a --nproc-per-node 2", "await never")
	u.awaitRunning(blocker)
	id := strings.TrimSpace(u.ok("resume", "own", "--detach"))
	u.awaitJob(id, "a reason", func(j client.Job) bool { return strings.Contains(j.Reason, "it needs its folder on a") })
	u.ok("cancel", blocker)
	u.ok("wait", id)
	assert.Equal(t, "2\n", u.ok("logs", id))
	assert.Equal(t, "1\n", u.ok("resume", "own", "--on", "b"))
}

func TestResumingLocallyTakesTheEnvironmentAnew(t *testing.T) {
	u := newUser(t, nil)
	u.up()
	assert.Equal(t, "one\n", u.with("WORD=one").ok(shell("--cold", "echo $WORD")...))
	assert.Equal(t, "two\n", u.with("WORD=two").ok("resume", "sh", "--cold=false"))
	assert.False(t, u.job("sh").Spec.Cold)
}
