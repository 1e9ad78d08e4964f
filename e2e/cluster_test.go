//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/api/client"
)

// serve starts a server as an operator would, logs in, and returns its port and an agent token.
func (u user) serve(flags ...string) (port, agentToken string) {
	return u.logIn(u.start(append([]string{"server"}, flags...)...))
}

func (u user) logIn(server *process) (port, agentToken string) {
	server.awaitOutput("msg=serving")
	server.awaitOutput("--token ry_")
	login := regexp.MustCompile(`rankyard (login \S+:(\d+) --token .+)`).FindStringSubmatch(server.stdout.String())
	u.ok(strings.Fields(login[1])...)
	return login[2], strings.TrimSpace(u.ok("tokens", "create", "nodes", "--agent"))
}

func (u user) nodeDir(name string) string { return filepath.Join(u.home, "nodes", name) }

func (u user) join(name, url, token string, flags ...string) *process {
	u.t.Cleanup(func() { // runners outlive their agent by design
		dir := nodedir.Node(u.nodeDir(name))
		jobs, _ := dir.JobsWithRunners()
		for _, id := range jobs {
			assert.NoError(u.t, dir.Runner(id).KillAll(context.Background()))
		}
	})
	agent := u.with("RANKYARD_TOKEN=" + token).start(append([]string{"agent", "--server", url, "--name", name}, flags...)...)
	agent.awaitOutput("msg=connected")
	return agent
}

func TestARealClusterShipsCodeAndKeepsLogs(t *testing.T) {
	u := newUser(t, map[string]string{
		".gitignore": "data/\n", "data/huge.bin": "", "lib/helper.py": "GREETING = 'hello'",
		"train.py": `
import os, sys
from lib.helper import GREETING
with open("attempts", "a") as file:
    file.write("x")
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    sys.exit(1)
seen = [os.environ.get(name) for name in ("PASSED", "PRIVATE", "RANKYARD_TOKEN")]
print(GREETING, open("attempts").read(), os.path.exists("data"), *seen, sys.executable, os.getcwd())
`})
	databaseURL := u.ownPostgres()
	port, token := u.serve("--listen", "127.0.0.1:0", "--database-url", databaseURL)
	url := "http://127.0.0.1:" + port
	agent := u.with("PATH=/usr/bin:/bin").join("box", url, token)

	python := strings.TrimSpace(u.running("sh").ok("-c", "command -v python"))
	submitter := u.with("PASSED=yes", "PRIVATE=secret")
	for round, script := range []string{"train.py", filepath.Join(u.folder, "train.py")} {
		r := submitter.start("run", "--max-restarts", "1", "--env", "PASSED", script).wait()
		folder := filepath.Join(u.nodeDir("box"), "jobs", u.job("train").ID)
		require.Equal(t, fmt.Sprintln("hello xx False yes None None", python, folder), r.stdout, r.stderr)
		assert.Contains(t, r.stderr, "ignored, and so not shipped: data; ")
		assert.Equal(t, round == 0, strings.Contains(r.stderr, "shipping "), "the same content is uploaded once")
	}
	cached, _ := filepath.Glob(filepath.Join(u.nodeDir("box"), "bundles/*"))
	assert.Len(t, cached, 1)
	assert.NoFileExists(t, filepath.Join(u.folder, "attempts"))

	elsewhere := u.with("RANKYARD_HOME=" + t.TempDir())
	u.running("cp").ok("-a", u.nodeDir("box"), "clone")
	assert.Contains(t, elsewhere.fails("agent", "--server", url, "--token", token, "--name", "box", "--dir", "clone"), "another agent is connected as box")
	assert.Contains(t, elsewhere.fails("agent", "--server", url, "--token", "wrong"), "the token is unknown")
	assert.Contains(t, elsewhere.fails("login", url, "--token", token), "an agent's token cannot call the user API")
	assert.Contains(t, elsewhere.fails("agent", "--server", url, "--token", token, "--name", "box"), "rankyard nodes remove box")
	rescue := strings.TrimSpace(elsewhere.ok("tokens", "create", "rescue", "--database-url", databaseURL))
	assert.Len(t, fromJSON[[]client.Token](elsewhere.with("RANKYARD_SERVER="+url, "RANKYARD_TOKEN="+rescue), "tokens", "list"), 3)

	kill(t, agent.Process.Pid)
	require.NoError(t, os.RemoveAll(filepath.Join(u.nodeDir("box"), "jobs")))
	assert.Contains(t, u.ok("logs", "train", "--attempt", "1"), "hello xx")
}

func TestRanksMeetAcrossHostsWithoutNames(t *testing.T) {
	script, err := os.ReadFile(testdata("all_reduce.py"))
	require.NoError(t, err)
	hosts := newUser(t, map[string]string{"all_reduce.py": string(script), "ping.py": `
import socket, struct, sys
store = socket.create_connection((sys.argv[1], int(sys.argv[2])))
try:
    store.sendall(struct.pack("<BIBI", 0, 0x3C85F7CE, 13, 7))
    print("answered" if store.recv(4) else "refused")
except ConnectionError:
    print("refused")
`}).hosts(3)
	head := hosts[0]
	port, token := head.serve("--listen", "0.0.0.0:0", "--plain-http")
	hosts[1].join("b", "http://10.77.0.1:"+port, token)
	hosts[2].join("c", "http://10.77.0.1:"+port, token)
	assert.Equal(t, 2, strings.Count(head.ok("run", "--nnodes", "2", "all_reduce.py"), "sum 3\n"))

	id := head.submit("--nnodes 2 --in-place --env NCCL_SOCKET_IFNAME=mine", `echo $MASTER_ADDR $MASTER_PORT $GLOO_SOCKET_IFNAME $NCCL_SOCKET_IFNAME >> seen; await go`)
	seen := strings.Fields(head.awaitFile("seen", 2))
	assert.Equal(t, []string{"10.77.0.2", seen[1], "net0", "mine"}, seen[4:])
	for host, want := range []string{"refused\n", "answered\n", "answered\n"} {
		assert.Equal(t, want, hosts[host].tool("python").ok("ping.py", seen[0], seen[1]), "only the job's nodes are admitted")
	}
	head.signal("go")
	head.ok("wait", id)

	agent := head.join("a", "127.0.0.1:"+port, token)
	assert.Contains(t, head.fails(shell("--nnodes 3", "true")...), "--advertise")
	kill(t, agent.Process.Pid)
	head.join("a", "127.0.0.1:"+port, token, "--advertise", "10.77.0.1")
	assert.Equal(t, strings.Repeat("10.77.0.1 net0\n", 3), head.ok(shell("--nnodes 3", "echo $MASTER_ADDR $NCCL_SOCKET_IFNAME")...))
}
