//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestABlockedPortFailsTheJobBeforeAnyRankStarts(t *testing.T) {
	y := newUser(t, nil).newYard(3)
	y.nodes[2].drop("ip saddr " + y.nodes[0].address + " tcp dport 1024-65535 tcp flags == syn")
	complaint := y.fails(shell("--nnodes 3 --in-place --max-restarts 3 --name blocked", "touch started")...)
	assert.Regexp(t, `a cannot reach c \(10\.77\.0\.4:\d+: no answer\)`, complaint)
	assert.NotRegexp(t, "[bc] cannot reach|cannot reach b", complaint)
	attempts := y.job("blocked").Attempts
	require.Len(t, attempts, 1)
	assert.Equal(t, client.FailureKindUnreachable, attempts[0].Failure.Kind)
	assert.NoFileExists(t, y.folder+"/started")
}

func TestAJobMovesFromACutOffNodeToTheSpare(t *testing.T) {
	for lost, name := range []string{"first", "last"} {
		t.Run(name, func(t *testing.T) {
			y := newTrainer(t).newYard(3)
			j := y.train("--nnodes 2")
			before := j.awaitSteps(30) // beyond a save to the nodes' disks
			y.isolate(y.nodes[lost])
			cut := time.Now()
			after := j.await("the next attempt", func(p position) bool { return p.Attempt > 0 })
			stepped := time.Since(cut)

			attempts := y.job(j.id).Attempts
			require.Len(t, attempts, 2)
			failure := attempts[0].Failure
			t.Logf("after the cut: lost in %s, the next step in %s, of which resuming took %.2fs", failure.At.Sub(cut), stepped, after.Resuming)
			assert.Equal(t, []any{client.FailureKindNodeLost, y.nodes[lost].name}, []any{failure.Kind, failure.Node})
			assert.Contains(t, failure.Message, y.nodes[1-lost].name+" did not hear it for", "its peer is quicker than the node time-out")
			assert.Equal(t, []any{"c", 0}, []any{attempts[1].Ranks[lost].Node, attempts[1].RestartsUsed})
			assert.Greater(t, after.Resumed, 25, "the save on disk is older")
			assert.Less(t, after.Resuming, 10.0, "it waited out the vault's patience for the lost node")
			j.await("a save to the new nodes' disks", func(p position) bool { return p.Step > before.Step+50 })
			j.finish()
			assert.Contains(t, j.log(), fmt.Sprintf("step %d is restored from memory", after.Resumed))
		})
	}
}

func TestANodeThatLosesOnlyTheServerKeepsTraining(t *testing.T) {
	y := newTrainer(t).newYard(2, "--node-timeout", nodeTimeout.String())
	j := y.train("--nnodes 2")
	j.awaitSteps(1)
	heal := y.nodes[1].cutFrom(y.host)
	testkit.Await(t, "the server to give the node up", func() bool { return y.user.nodes()[1].State == client.NodeStateLost })
	j.awaitSteps(40)
	heal()

	var whole strings.Builder
	for step := range j.finish().Steps {
		fmt.Fprintln(&whole, "step", step+1)
	}
	assert.Len(t, y.job(j.id).Attempts, 1)
	assert.Contains(t, y.ok("logs", j.id, "--rank", "1"), whole.String()+"{")
}
