//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestRunStartsALocalClusterThatGrowsToFit(t *testing.T) {
	u := newUser(t, nil)
	u.home = filepath.Join(u.home, "a home's name", strings.Repeat("too-long-for-a-socket-", 6))
	u = u.with("RANKYARD_HOME=" + u.home)
	u.downAtTheEnd()
	assert.Contains(t, u.fails("jobs"), "no cluster is running")

	first := u.submit("--nproc-per-node 3", "echo $$ >> pids; await never")
	pids := u.awaitPIDs("pids", 3)
	assert.Len(t, sortedLines(u.ok(shell("--nnodes 2 --nproc-per-node 5", "echo $RANK")...)), 10)
	assert.Equal(t, pids, living(pids...), "growing disturbed a running job")
	assert.Contains(t, u.fails(shell("--nproc-per-node gpu", "true")...), "local-0 has 0 GPUs")
	assert.Contains(t, u.fails(shell("--on typo", "true")...), "no node named typo")

	u.ok("down")
	assert.Empty(t, living(pids...))
	assert.Empty(t, processesNaming(u.home))
	assert.Contains(t, u.fails("jobs"), "no cluster is running")

	u.up("--agents", "1", "--slots", "2")
	assert.Equal(t, client.JobStateCancelled, u.job(first).State)
	u.awaitJob(u.submit("--nproc-per-node 3", "true"), "a reason, since this cluster has the size it was given", func(j client.Job) bool {
		return strings.HasPrefix(j.Reason, "needs 1 node with 3 free slots; 0 have them")
	})
}

func TestDownEndsJobsWhenTheClusterIsHalfDead(t *testing.T) {
	u := newUser(t, nil)
	cluster := u.up()
	assert.Equal(t, cluster, u.up(), "a second up changes nothing")
	u.submit("--grace 0.1", escape+"await never")
	pids := u.awaitPIDs("pids", 2)
	kill(t, cluster.ServerPID, cluster.AgentPIDs[0])
	assert.Contains(t, u.fails("jobs"), "start it again with: rankyard up")
	u.ok("down")
	assert.Empty(t, living(pids...))
}

func TestUpSaysWhyItCannot(t *testing.T) {
	u := newUser(t, nil)
	u.downAtTheEnd()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	assert.Contains(t, u.fails("up", "--port", fmt.Sprint(taken.Addr().(*net.TCPAddr).Port)), "--port 0 picks a free one")
	assert.Contains(t, u.fails("up", "--agents", "0"), "--agents must be from 1")
	assert.Contains(t, u.with("RANKYARD_POSTGRES_BIN="+u.folder).fails("up", "--port", "0"), "install postgresql")
}

func TestTheQueueGoesByPriorityThenAge(t *testing.T) {
	u := newUser(t, nil)
	u.up("--slots", "1")
	u.awaitRunning(u.submit("", "await go"))
	u.submit("--name twin", "echo old >> order")
	doomed := u.submit("--name twin", "echo cancelled >> order")
	young := u.start(shell("--label kind=young", "echo young >> order")...)
	young.awaitOutput("rankyard: queued: needs 1 node with 1 free slot; 0 have them\n")
	u.submit("--priority 1", "echo urgent >> order")

	assert.Contains(t, u.fails("cancel", "twin"), "ambiguous")
	assert.Equal(t, doomed, u.job("twin").ID)
	u.ok("cancel", doomed)
	assert.Len(t, fromJSON[[]client.JobSummary](u, "jobs", "--label", "kind=young", "--state", "queued"), 1)
	u.signal("go")
	assert.Zero(t, young.wait().code)
	assert.Equal(t, "urgent\nold\nyoung\n", u.awaitFile("order", 3))
	assert.Contains(t, u.fails("show", "nobody"), "no job has the id nobody")
}

func TestRolesAreWorldsOfTheirOwn(t *testing.T) {
	u := newUser(t, map[string]string{
		"show.sh": "#!/bin/sh\necho $ROLE_NAME $RANK/$WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $RATE\necho $MASTER_PORT >> ports\n",
		"job.yaml": "\uFEFF" + strings.ReplaceAll(`name: roles
env: {RATE: 0.10}
roles:
  train: &train {nodes: 2, ranks_per_node: 2, command: ./show.sh}
  index: {<<: *train, nodes: 1, ranks_per_node: 1, env: {RATE: 1e-3}}
`, "\n", "\r\n"),
	})
	u.up("--agents", "2", "--slots", "3")
	assert.Equal(t, []string{"index 0/1 0/1 0/1 1e-3", "train 0/4 0/2 0/2 0.10", "train 2/4 1/2 0/2 0.10"},
		sortedLines(u.ok("run", "--local-ranks-filter", "0", "-f", "job.yaml")))
	assert.Len(t, slices.Compact(sortedLines(u.awaitFile("ports", 5))), 2)
	assert.Contains(t, u.ok("logs", "roles"), "[train/3] train 3/4 1/2 1/2 0.10\n")
	assert.Contains(t, u.fails("logs", "roles", "--rank", "4"), "has no rank 4")

	testkit.Await(t, "the runners to leave", func() bool {
		left, _ := filepath.Glob(filepath.Join(u.home, "local/local-*/runners/*"))
		return len(left) == 0 && len(processesNaming("runner\x00--dir\x00"+u.home)) == 0
	})
}

func TestGPUsAreHandedOut(t *testing.T) {
	u := newUser(t, map[string]string{
		"bin/nvidia-smi": "#!/bin/sh\nfor i in 0 1 2 3; do echo \"$i, GPU-$i, 81559, NVIDIA H100\"; done\n",
		"job.yaml":       "roles: {a: &r {command: echo $ROLE_NAME $CUDA_VISIBLE_DEVICES}, b: {<<: *r, gpus_per_rank: 2}}",
	})
	u = u.with("PATH="+u.folder+"/bin:"+os.Getenv("PATH"), "CUDA_VISIBLE_DEVICES")
	u.up()
	node := u.nodes()[0]
	assert.Equal(t, []any{4, "NVIDIA H100"}, []any{node.Slots, node.GPUs[3].Name})
	const show = `echo "$LOCAL_RANK:${CUDA_VISIBLE_DEVICES-unset}"`
	assert.Equal(t, "0:0,1,2,3", sortedLines(u.ok(shell("--nproc-per-node gpu", show)...))[0])

	u.awaitRunning(u.submit("", "await never"))
	assert.Equal(t, []string{"0:1,2", "1:1,2"}, sortedLines(u.ok(shell("--nproc-per-node 2", show)...)))
	assert.Equal(t, []string{"0:1", "0:2"}, sortedLines(u.ok(shell("--nproc-per-node 2 --virtual-local-rank", show)...)))
	assert.Equal(t, []string{"a 1,2,3", "b 2,3,1"}, sortedLines(u.ok("run", "-f", "job.yaml")))
	assert.Equal(t, "0:\n", u.ok(shell("--gpus-per-rank 0", show)...))
	assert.Equal(t, "0:3\n", u.with("CUDA_VISIBLE_DEVICES=3").ok(shell("", show)...))
}
