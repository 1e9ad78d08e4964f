//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

func newStepper(t *testing.T) user {
	script, err := os.ReadFile(testdata("steps.py"))
	require.NoError(t, err)
	return newUser(t, map[string]string{"steps.py": string(script)})
}

func failureKinds(j client.Job) (kinds []string) {
	for _, attempt := range j.Attempts {
		if attempt.Failure != nil {
			kinds = append(kinds, string(attempt.Failure.Kind))
		}
	}
	return kinds
}

func (u user) awaitSteps(attempt int) client.Job {
	u.t.Helper()
	return u.awaitJob("steps", fmt.Sprint("steps in attempt ", attempt), func(j client.Job) bool {
		return len(j.Attempts) > attempt && j.Attempts[attempt].Step != nil
	})
}

func TestAHigherPriorityPreemptsOnlyWhatCanResume(t *testing.T) {
	u := newStepper(t)
	u.up("--agents", "2", "--slots", "2")
	plain := u.submit("--nnodes 2", "await finish")
	u.awaitRunning(plain)
	run := u.start("run", "--nnodes", "2", "steps.py")
	u.awaitFile("starts", 1)
	assert.True(t, u.awaitSteps(0).Restartable)

	urgent := u.submit("--nnodes 2 --priority 1", "await done")
	u.awaitRunning(urgent)
	run.awaitOutput("preempted by job " + urgent)
	u.awaitJob("steps", "it to queue again", func(j client.Job) bool { return j.State == client.JobStateQueued })
	reached := u.awaitFile("step", 1)
	u.signal("done")
	assert.True(t, strings.HasSuffix(u.awaitFile("starts", 2), " "+reached), "it resumes where it was")
	u.awaitSteps(1)
	u.signal("finish")
	require.Zero(t, run.wait().code)
	j := u.job("steps")
	assert.Equal(t, []string{"preempted"}, failureKinds(j))
	assert.Zero(t, j.Goodput.RepeatedSeconds)
	assert.Positive(t, j.Goodput.QueuedSeconds*j.Goodput.UsefulSeconds*j.Goodput.SavingSeconds)
	assert.Len(t, u.job(plain).Attempts, 1)
}

func TestAPreemptedJobThatCouldNotSaveKeepsItsCheckpointInMemory(t *testing.T) {
	u := newUser(t, map[string]string{"busy.py": `
import pathlib, time, rankyard as ry
checkpoints = ry.Checkpoints({"x": 1}, memory_every=1)
if checkpoints.resume() != 1:
    assert ry.attempt() == 0
    checkpoints.step(1)
    pathlib.Path("saved").write_text("\n")
    time.sleep(3600)
`})
	u.up("--slots", "1")
	run := u.start("run", "--grace", "1s", "busy.py")
	u.awaitFile("saved", 1)
	u.awaitJob("busy", "it to be restartable", func(j client.Job) bool { return j.Restartable })
	u.ok(shell("--priority 1", "true")...)
	assert.Zero(t, run.wait().code)
}

func TestADrainWaitsUntilNoRunningJobNeedsTheNodesDisk(t *testing.T) {
	u := newStepper(t)
	port, token := u.serve("--listen", "127.0.0.1:0")
	u.join("a", "127.0.0.1:"+port, token)
	run := u.start("run", "--in-place", "steps.py")
	u.awaitFile("starts", 1)
	u.awaitSteps(0)
	assert.Contains(t, u.start("nodes", "drain", "a").wait().stderr, "WARNING: a has the only copy of the newest checkpoint of: "+u.job("steps").ID)

	u.join("b", "127.0.0.1:"+port, token)
	u.awaitSteps(1)
	assert.NotContains(t, u.start("nodes", "drain", "a").wait().stderr, "WARNING")
	assert.Equal(t, []string{"b"}, u.job("steps").LatestCheckpoint.Nodes)
	u.signal("finish")
	assert.Zero(t, run.wait().code)
}

func TestAScriptOfItsOwnSavesOnSIGTERM(t *testing.T) {
	u := newUser(t, nil)
	u.up("--slots", "1")
	id := u.submit("--restartable", `[ -e saved ] && exit; trap 'touch saved; exit 0' TERM; echo >> up; await never`)
	u.awaitFile("up", 1)
	u.ok(shell("--priority 1", "test -e saved")...)
	u.ok("wait", id)
	assert.Equal(t, []string{"preempted"}, failureKinds(u.job(id)))
}

func TestAnElasticJobFollowsDrainsAndLosses(t *testing.T) {
	u := newStepper(t)
	cluster := u.up("--agents", "3", "--slots", "2")
	stays := u.submit("--on local-0", "await leave")
	u.awaitRunning(stays)
	run := u.start("run", "--nnodes", "1:4", "steps.py")
	u.awaitFile("starts", 1)
	u.awaitSteps(0)

	drain := u.start("nodes", "drain", "local-0", "--reason", "new fans")
	drain.awaitOutput("waiting for job " + stays)
	u.awaitSteps(1)
	u.signal("leave")
	require.Zero(t, drain.wait().code)
	assert.Regexp(t, `local-0 +drained .* new fans`, u.ok("nodes"))
	waits := u.submit("--on local-0", "true")
	u.awaitJob(waits, "a reason", func(j client.Job) bool { return strings.Contains(j.Reason, "local-0 is draining") })

	u.ok("nodes", "uncordon", "local-0")
	for _, rank := range u.awaitSteps(2).Attempts[2].Ranks {
		if rank.Node == "local-2" {
			kill(t, cluster.AgentPIDs[2], statusNumber(t, *rank.PID, "PPid"), *rank.PID)
		}
	}
	u.awaitSteps(3)
	u.signal("finish")
	require.Zero(t, run.wait().code)
	assert.Equal(t, []string{"drained", "resized", "node_lost"}, failureKinds(u.job("steps")))
	assert.Regexp(t, `^3 local-0 0\n2 local-1 [1-9]\d*\n3 local-1 [1-9]\d*\n2 local-1 [1-9]\d*\n$`, u.awaitFile("starts", 4))
	assert.Contains(t, u.fails("nodes", "cordon", "nowhere"), "nowhere")
}

func TestANodeThatKeepsFailingJobsIsQuarantined(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "3", "--slots", "1")
	const crashes = `[ $RANKYARD_NODE != local-1 ] || kill -SEGV $$`
	for _, script := range []string{"a.sh", "a.sh", "a.sh", "b.sh", "c.sh"} {
		assert.NotContains(t, u.ok("nodes"), "quarantined")
		u.write(map[string]string{script: "#!/bin/sh\n" + crashes})
		require.NoError(t, os.Chmod(filepath.Join(u.folder, script), 0o755))
		u.fails("run", "--nnodes", "2", "--no-python", "./"+script)
	}
	assert.Regexp(t, `local-1 +quarantined .* failed on it in a row; the last: killed by SIGSEGV`, u.ok("nodes"))
	u.ok(shell("--nnodes 2", crashes)...)
	u.ok("nodes", "uncordon", "local-1")
	u.ok(shell("--on local-1", "true")...)
}
