//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/serverdir"
	"github.com/rankyard/rankyard/internal/testkit"
)

// counting prints numbered lines until told to finish, and copies them to a file.
const counting = `
import itertools, os, time
rank = os.environ["RANK"]
with open("printed" + rank, "w", buffering=1) as copy:
    for number in itertools.count():
        if os.path.exists("finish" + rank):
            break
        print(f"{rank} {number}")
        print(f"{rank} {number}", file=copy)
        time.sleep(0.002)
`

func (u user) postgresPID() int {
	postgres, err := serverdir.Dir(filepath.Join(u.home, "local/server")).Postgres()
	require.NoError(u.t, err)
	return postgres.PID()
}

func TestRanksOutliveServerPostgresAndAgents(t *testing.T) {
	u := newUser(t, map[string]string{"count.py": counting})
	cluster := u.up("--agents", "2")
	run := u.start("run", "--nnodes", "2", "count.py")
	run.awaitOutput("1 10\n")
	before := u.awaitRunning("count").Attempts[0].Ranks
	printMore := func() { u.awaitFile("printed0", strings.Count(u.awaitFile("printed0", 0), "\n")+100) }

	for _, victims := range []func() []int{
		func() []int { return []int{cluster.ServerPID} },
		func() []int { return []int{u.postgresPID()} },
		func() []int { return cluster.AgentPIDs[:1] },
		func() []int { return []int{cluster.ServerPID, u.postgresPID()} },
	} {
		kill(t, victims()...)
		printMore()
		revived := u.up()
		assert.Equal(t, []any{cluster.URL, cluster.Token, cluster.AgentPIDs[1]}, []any{revived.URL, revived.Token, revived.AgentPIDs[1]})
		cluster = revived
		printMore()
		assert.Equal(t, before, u.job("count").Attempts[0].Ranks)
	}

	kill(t, append(cluster.AgentPIDs, cluster.ServerPID, u.postgresPID())...)
	u.signal("finish0")
	u.signal("finish1")
	awaitDeath(t, *before[0].PID, *before[1].PID)
	u.up()
	r := run.wait()
	require.Zero(t, r.code, r.stderr)
	assert.Len(t, u.job("count").Attempts, 1)
	printed := [2]string{u.awaitFile("printed0", 1), u.awaitFile("printed1", 1)}
	assert.Equal(t, sortedLines(printed[0]+printed[1]), sortedLines(r.stdout), "what run showed")
	for rank, want := range printed {
		assert.Equal(t, want, u.ok("logs", "count", "--rank", fmt.Sprint(rank)))
	}
}

func TestAnAgentThatRestartsDuringPreparationLosesNoCommand(t *testing.T) {
	u := newUser(t, map[string]string{"code": ""})
	cluster := u.up()
	u.ok(shell("--ship --name first", "true")...)
	// With a pipe in the place of the cached code, the next runner stays in preparation.
	cached := filepath.Join(u.home, "local/local-0/bundles", u.job("first").Spec.Bundle)
	code, err := os.ReadFile(cached)
	require.NoError(t, errors.Join(err, os.Remove(cached), syscall.Mkfifo(cached, 0o600)))
	id := u.submit("--ship", "true")
	pipe, err := os.OpenFile(cached, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer pipe.Close()

	kill(t, cluster.AgentPIDs[0])
	u.ok("cancel", id)
	u.up()
	assert.Equal(t, []string{id}, u.nodes()[0].Jobs, "the agent spoke for a runner that is alive")
	_, err = pipe.Write(code)
	require.NoError(t, errors.Join(err, pipe.Close()))
	assert.Contains(t, u.fails("wait", id), "was cancelled")
}

const nodeTimeout = 6 * time.Second

func TestASilentNodeIsLostAndKillsItsStaleRanksWhenItReturns(t *testing.T) {
	u := newUser(t, nil)
	cluster := u.up("--agents", "3", "--slots", "1", "--node-timeout", nodeTimeout.String())
	id := u.submit("--nnodes 2 --max-restarts 1 --grace 1h", `
		[ $RANKYARD_NODE = local-1 ] && trap '' TERM; echo "$RANKYARD_ATTEMPT on $RANKYARD_NODE"; echo $$ >> pids; await finish`)
	u.awaitPIDs("pids", 2)
	stale := *u.awaitRunning(id).Attempts[0].Ranks[1].PID
	thawAgent, thawRunner := freeze(t, cluster.AgentPIDs[1]), freeze(t, statusNumber(t, stale, "PPid"))
	u.awaitPIDs("pids", 4)
	testkit.Await(t, "the server to give the node up", func() bool { return u.nodes()[1].State == client.NodeStateLost })

	j := u.job(id)
	failure := j.Attempts[0].Failure
	assert.Equal(t, []any{client.FailureKindNodeLost, "local-1"}, []any{failure.Kind, failure.Node})
	assert.Equal(t, client.RankStateLost, j.Attempts[0].Ranks[1].State)
	assert.Equal(t, []string{"local-0", "local-2"}, []string{j.Attempts[1].Ranks[0].Node, j.Attempts[1].Ranks[1].Node})
	lost := u.nodes()[1]
	assert.Equal(t, []any{client.NodeStateLost, 0, true}, []any{lost.State, lost.FreeSlots, alive(stale)})

	thawRunner()
	thawAgent()
	testkit.Await(t, "the node to be free", func() bool {
		back := u.nodes()[1]
		return back.State == client.NodeStateReady && back.FreeSlots == 1
	})
	assert.False(t, alive(stale))
	u.signal("finish")
	u.ok("wait", id)
	assert.Contains(t, u.ok("logs", id), "0 on local-1")
}

func TestSilenceIsNotCountedWhileTheServerIsDown(t *testing.T) {
	u := newUser(t, nil)
	cluster := u.up("--node-timeout", nodeTimeout.String())
	id := u.submit("", "await finish")
	u.awaitRunning(id)
	kill(t, cluster.ServerPID, cluster.AgentPIDs[0])
	time.Sleep(nodeTimeout + time.Second) // the passing of this time is what is being tested
	u.up()
	u.signal("finish")
	u.ok("wait", id)
}
