//go:build linux

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

const twoRoles = `
name: fit
env: {GREETING: hello}
roles:
  train: {nodes: 2, ranks_per_node: 2, command: "until [ -e go ]; do sleep 0.05; done"}
  index: {command: "until [ -e go ]; do sleep 0.05; done"}
`

func TestExecRunsBesideARank(t *testing.T) {
	c := newUser(t, map[string]string{"job.yaml": twoRoles}).serveBalanced()
	id := strings.TrimSpace(c.ok("run", "--detach", "-f", "job.yaml"))
	node := c.awaitRunning(id).Attempts[0].Ranks[3].Node
	script := func(text string, flags ...string) result {
		return c.start(append(append([]string{"exec", "fit"}, flags...), "--", "sh", "-c", text)...).wait()
	}

	assert.Equal(t, result{7, fmt.Sprintln("hello train 3 1", node, c.jobFolder(node, id)), "apart\n"},
		script(`echo $GREETING $ROLE_NAME $RANK $LOCAL_RANK $RANKYARD_NODE $(pwd -P); echo apart >&2; exit 7`, "--rank", "3"))
	assert.Equal(t, result{0, "index 0\n", ""}, script(`echo $ROLE_NAME $RANK`, "--role", "index"))
	assert.Equal(t, 128+9, script(`kill -9 $$`).code)
	assert.Equal(t, result{127, "", "rankyard: nonesuch: there is no such command on the node\n"}, c.start("exec", "fit", "--", "nonesuch").wait())
	assert.NotRegexp(t, `(?m)^(RANKYARD_(TOKEN|RUNNER|RANK_KEY)|MASTER_PORT)=`, script("env").stdout)

	piping := c.running("sh", "-c")
	assert.Equal(t, piping.ok("seq 2000000 | cksum"), piping.ok("seq 2000000 | "+raceBuild+" exec fit -- cat | cksum"))
	assert.Equal(t, "y\n", piping.ok("yes | "+raceBuild+" exec fit -- head -n 1"))
	assert.Equal(t, "hello\n", piping.ok("echo 'echo $GREETING' | "+raceBuild+" exec fit"))

	shell := c.onTerminal("exec", "fit", "--rank", "1")
	shell.answer("", "echo $TERM $RANK $(stty size)\n").awaitOutput("xterm-test 1 30 100")
	require.NoError(t, pty.Setsize(shell.File, &pty.Winsize{Rows: 40, Cols: 120}))
	shell.answer("", "until [ \"$(stty size)\" = '40 120' ]; do sleep 0.02; done; sh -c 'echo re$0; exec sleep 600' sized\n")
	shell.answer("resized", "\x03").answer("^C", "exit 5\n")
	assert.Equal(t, 5, shell.wait().code, "Ctrl-C went to the command, and not to rankyard")

	assert.Contains(t, c.as("ada").fails("exec", id, "--", "true"), "belongs to me")
	assert.Contains(t, c.fails("exec", "fit", "--rank", "4"), "there is no rank 4: the role train has 4 ranks")
	assert.Contains(t, c.fails("exec", "fit", "--role", "judge"), "has train, index")
	assert.Contains(t, c.fails("exec", "fit", "ls"), "put -- before the command")

	for _, rank := range []string{"0", "3"} {
		script("touch go", "--rank", rank)
	}
	c.ok("wait", id)
	assert.Len(t, c.job(id).Attempts, 1, "no command's exit was taken for a rank's")
	assert.Contains(t, c.fails("exec", "fit", "--", "true"), "is not running")
}

// A command with an orphan in another session, neither of which minds being hung up on.
const stubborn = `trap '' HUP TERM; echo $$ $(setsid sleep 600 >&- & echo $!) ready; `

func (p *process) awaitStubborn() (pids []int) {
	p.t.Helper()
	p.awaitOutput(" ready\n")
	for _, field := range strings.Fields(p.stdout.String())[:2] {
		pid, err := strconv.Atoi(field)
		require.NoError(p.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func TestNothingOutlivesAnExec(t *testing.T) {
	c := newUser(t, nil).serveBalanced()
	id := c.submit("--nnodes 2", "await go")
	ranks := c.awaitRunning(id).Attempts[0].Ranks
	lingering := func(rank string) *process {
		return c.start("exec", id, "--rank", rank, "--", "sh", "-c", stubborn+"sleep 600")
	}

	finished := c.start("exec", id, "--", "sh", "-c", stubborn+"true")
	pids := finished.awaitStubborn()
	assert.Zero(t, finished.wait().code)
	assert.Empty(t, living(pids...), "when the command ends")

	abandoned := lingering("0")
	pids = abandoned.awaitStubborn()
	kill(t, abandoned.Process.Pid)
	awaitDeath(t, pids...)

	// The client goes while its unread input fills every buffer on the way.
	flooded := c.running("bash", "-c").start(`exec "$0" exec `+id+` -- sh -c "$1" < <(yes)`, raceBuild, stubborn+"sleep 600")
	pids = flooded.awaitStubborn()
	kill(t, flooded.Process.Pid)
	awaitDeath(t, pids...)

	cutOff := lingering("1")
	pids = cutOff.awaitStubborn()
	c.ok("exec", id, "--rank", "1", "--", "touch", "go")
	kill(t, c.agents[ranks[1].Node].Process.Pid)
	awaitDeath(t, pids...)
	assert.Contains(t, cutOff.wait().stderr, "the connection to the node broke")

	id = c.submit("--on "+ranks[0].Node, "await go")
	c.awaitRunning(id)
	overtaken := lingering("0")
	pids = overtaken.awaitStubborn()
	c.start("exec", id, "--", "touch", "go").wait()
	c.ok("wait", id)
	assert.Equal(t, client.JobStateSucceeded, c.job(id).State)
	assert.Contains(t, overtaken.wait().stderr, "the job has left the node")
	awaitDeath(t, pids...)
}
