//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fourGPUs = `#!/bin/sh
case $1 in --query-gpu=index,uuid*) for i in 0 1 2 3; do echo "$i, GPU-$i, 81920, Stand-in"; done; esac`

func TestSrunTurnsAnAllocationIntoNodes(t *testing.T) {
	s := newUser(t, map[string]string{"bin/nvidia-smi": fourGPUs}).with("CUDA_VISIBLE_DEVICES").onSlurm("ProctrackType=proctrack/linuxproc", "KillWait=600")
	var allocations []*process
	for i, flags := range []string{"-w a -n 2 -c 2 --gres gpu:2", "-w a -n 2 --gpus-per-task 1", "-N 2 -c 2"} {
		allocations = append(allocations, s.srun(flags))
		allocations[i].awaitOutput("msg=connected")
	}
	s.awaitNodes("a-1-0", "a-1-1", "a-2-0", "a-2-1", "a-3", "b-3")
	var given []string
	for _, n := range s.nodes() {
		given = append(given, fmt.Sprint(n.Slots, " of ", n.CPUs))
	}
	cores := min(2, runtime.NumCPU())
	withGPU, without := fmt.Sprint("1 of ", cores), fmt.Sprint(cores, " of ", cores)
	assert.Equal(t, []string{withGPU, withGPU, "1 of 1", "1 of 1", without, without}, given)
	seen := s.ok(shell("--nnodes 6", `echo $RANKYARD_NODE $RANKYARD_SLURM_JOB "[${CUDA_VISIBLE_DEVICES-unset}]" $(env | grep -o '^SLURM[^=]*')`)...)
	assert.Equal(t, []string{
		"a-1-0 1 [0] SLURM_CONF", "a-1-1 1 [1] SLURM_CONF", "a-2-0 2 [2] SLURM_CONF", "a-2-1 2 [3] SLURM_CONF", "a-3 3 [] SLURM_CONF", "b-3 3 [] SLURM_CONF",
	}, sortedLines(seen))

	// Every process gets SIGTERM. A script that saves and exits with 0 is not done, and one that cannot restart has lost its node.
	saves := s.submit("--in-place --restartable --on a-1-0,b-3", `[ -e saved ] && exit; trap 'touch saved; exit 0' TERM; echo $RANKYARD_SLURM_JOB > up; await never`)
	first := strings.TrimSpace(s.awaitFile("up", 1))
	s.slurm("scancel").ok(first)
	s.ok("wait", saves)
	assert.Len(t, s.job(saves).Attempts, 2)
	plain := s.submit("--on a-2-0", "sleep 600")
	s.awaitRunning(plain)
	s.slurm("scancel").ok("--user", "root")
	assert.Contains(t, s.fails("wait", plain), "its Slurm job 2 has ended")
	assert.Equal(t, []string{"node_lost"}, failureKinds(s.job(plain)))
	for _, allocation := range allocations {
		assert.Contains(t, allocation.wait().stderr, "left the cluster")
	}
	assert.Empty(t, s.nodes())
	left, _ := filepath.Glob(filepath.Join(s.home, "slurm/*-*/*"))
	for _, path := range left {
		assert.Equal(t, "jobs", filepath.Base(path), "only what jobs may have written stays")
	}

	r := s.srun("--time 10", "--drain-before", "1h").wait()
	assert.Zero(t, r.code)
	assert.Regexp(t, "(?s)its Slurm job 4 is near its time limit.*left the cluster", r.stderr)
	assert.Empty(t, s.nodes())
}

// Each allocation has a disk of its own, so the first must stay until the job has saved on the second.
func TestAJobSavesAndMovesWhenItsAllocationEnds(t *testing.T) {
	t.Parallel()
	for tracker, end := range map[string]func(slurmUser){
		"linuxproc": func(s slurmUser) { s.slurm("scancel").ok("1") },
		"pgid":      func(s slurmUser) { s.slurm("srun").start("-p", "urgent", "-w", "a", "--exclusive", "true") },
	} {
		t.Run(tracker, func(t *testing.T) {
			s := newStepper(t).onSlurm("ProctrackType=proctrack/"+tracker, "KillWait=600")
			first := s.srun("-w a -n 1 -c 2", "--dir", "first")
			first.awaitOutput("msg=connected")
			run := s.start("run", "--in-place", "steps.py")
			s.awaitFile("starts", 1)
			s.awaitSteps(0)
			s.srun("-w b", "--dir", "second").awaitOutput("msg=connected")
			end(s)
			assert.Contains(t, first.wait().stderr, "left the cluster")
			j := s.awaitSteps(1)
			assert.Equal(t, []string{"drained"}, failureKinds(j))
			assert.Equal(t, []string{"b-2"}, j.LatestCheckpoint.Nodes)
			s.awaitNodes("b-2")
			s.signal("finish")
			require.Zero(t, run.wait().code)
			assert.Regexp(t, `^1 a-1 0\n1 b-2 [1-9]\d*\n$`, s.awaitFile("starts", 2))
			assert.Zero(t, s.job("steps").Goodput.RepeatedSeconds)
		})
	}
}

// Here Slurm knows only of the agent, so it is the agent that has to end everything else.
func TestNothingOutlivesAnAllocationButItsCheckpoints(t *testing.T) {
	s := newStepper(t).onSlurm("ProctrackType=proctrack/pgid", "TaskPlugin=task/affinity", "KillWait=20")
	first := s.srun("-w b", "--slots", "2")
	first.awaitOutput("msg=connected")
	run := s.start("run", "--in-place", "steps.py")
	plain := s.submit("--in-place", `trap 'echo $$ > warned' TERM; nproc > cores; while true; do sleep 0.1; done`)
	assert.Equal(t, "1\n", s.awaitFile("cores", 1))
	s.awaitFile("starts", 1)
	s.awaitSteps(0)
	s.slurm("scancel").ok("1")
	first.wait()
	assert.Empty(t, living(s.awaitPIDs("warned", 1)...))
	s.fails("wait", plain)
	assert.Equal(t, []string{"node_lost"}, failureKinds(s.job(plain)))
	assert.Empty(t, s.nodes())

	s.srun("-w a")
	assert.Regexp(t, `\n1 a-2 [1-9]\d*\n$`, s.awaitFile("starts", 2), "the home is shared")
	j := s.awaitSteps(1)
	s.slurm("scancel").ok("--signal", "KILL", "2")
	awaitDeath(t, *j.Attempts[1].Ranks[0].PID)
	kill(t, run.Process.Pid)
}
