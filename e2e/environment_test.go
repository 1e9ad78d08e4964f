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
	"github.com/rankyard/rankyard/internal/testkit"
)

// boxes starts a server, and agents with two slots that have homes of their own and none of the user's variables.
func (u user) boxes(names ...string) {
	port, token := u.serve("--listen", "127.0.0.1:0")
	for _, name := range names {
		u.with("PATH=/usr/bin:/bin", "HOME="+u.homeOn(name)).join(name, "127.0.0.1:"+port, token, "--slots", "2")
	}
}

func (u user) homeOn(name string) string { return filepath.Join(u.home, "homes", name) }

func TestASetupRunsOnceOnEachNode(t *testing.T) {
	u := newUser(t, map[string]string{".env": "export A='from file'\nB=lost\n", "train.py": `
import os, sys
if os.environ["RANKYARD_ATTEMPT"] == "0":
    sys.exit(1)
os.write(1, f"{os.path.relpath(sys.prefix)} {open('setups').read().split()} {os.environ['A']} {os.environ['B']}\n".encode())
`})
	u.boxes("a", "b")
	python := strings.TrimSpace(u.running("sh").ok("-c", "command -v python"))
	setup := python + ` -m venv --without-pip .venv; echo $RANKYARD_NODE >> setups; echo "made for $B"`
	stdout := u.ok("run", "--nnodes", "2", "--max-restarts", "1", "--env", "B=flag", "--env-file", ".env", "--setup", setup, "--python", ".venv/bin/python", "train.py")
	assert.Equal(t, []string{".venv ['a'] from file flag", ".venv ['b'] from file flag", "made for flag", "made for flag"}, sortedLines(stdout))
	assert.Contains(t, u.ok("logs", "train", "--rank", "1"), "setting up b: ")

	const fails = `echo resolving; [ $RANKYARD_NODE = a ] && exec sleep 3600; echo no such package >&2; exit 3`
	assert.Contains(t, u.fails("run", "--nnodes", "2", "--max-restarts", "5", "--setup", fails, "train.py"),
		"First failure: node b: the setup command has exited with code 3\n    no such package\nIts last output:\n    resolving\n")
	j := u.job("train")
	assert.Equal(t, []string{"setup"}, failureKinds(j))
	assert.Nil(t, j.Attempts[0].Ranks[0].PID)
	assert.Contains(t, u.fails("run", "--setup", "true", "--python", ".venv/bin/python", "train.py"), ".venv/bin/python does not exist")
}

func TestNodesThatShareAFolderSetItUpInTurn(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "3")
	u.ok("run", "--nnodes", "3", "--setup", "mkdir busy; sleep 0.2; rmdir busy; echo >> turns", "--no-python", "true")
	assert.Equal(t, "\n\n\n", u.awaitFile("turns", 3))
}

func TestLinksLeadToEachNodesOwnData(t *testing.T) {
	u := newUser(t, map[string]string{"data/shard": "the laptop's\n", ".gitignore": "cache\n", "cache/x": ""})
	u.boxes("a", "b", "c")
	for _, name := range []string{"a", "b"} {
		testkit.WriteFiles(t, u.homeOn(name), map[string]string{"corpus/shard": name + "'s\n"})
	}
	const reads = "cat data/shard"
	r := u.start(shell("--nnodes 2 --on a,b --link data=~/corpus", reads)...).wait()
	assert.Equal(t, []string{"a's", "b's"}, sortedLines(r.stdout))
	assert.Contains(t, r.stderr, "ignored, and so not shipped: cache;")

	assert.Contains(t, u.fails(shell("--nnodes 3 --link data=~/corpus", reads)...),
		fmt.Sprintf("node c: the link data points at %s/corpus, which does not exist on this node", u.homeOn("c")))
	for _, rank := range u.job("sh").Attempts[0].Ranks {
		assert.Nil(t, rank.PID)
	}
	assert.Contains(t, u.fails(shell("--in-place --on a --link data=~/corpus", reads)...), "the link data cannot be made, since")
	assert.FileExists(t, filepath.Join(u.folder, "data/shard"))
}

func TestASweepIsUploadedOnceAndHandledByItsLabel(t *testing.T) {
	u := newUser(t, map[string]string{"code": ""})
	u.boxes("a", "b")
	uploads := 0
	for seed := range 10 {
		r := u.start(shell(fmt.Sprint("--detach --label sweep=lr --env SEED=", seed), `echo $SEED >> result; [ $(cat result) != 7 ] || [ -e again ] || ! touch again`)...).wait()
		uploads += strings.Count(r.stderr, "shipping ")
	}
	assert.Equal(t, 1, uploads)
	jobs := fromJSON[[]client.JobSummary](u, "jobs", "--label", "sweep=lr")
	require.Len(t, jobs, 10)
	assert.Contains(t, u.fails("wait", "--label", "sweep=lr"), "1 of 10 did not succeed: "+jobs[2].ID)
	results, _ := filepath.Glob(filepath.Join(u.home, "nodes/*/jobs/*/result"))
	require.Len(t, results, 10)
	for _, path := range results {
		content, _ := os.ReadFile(path)
		assert.Len(t, content, 2)
	}
	u.ok("resume", jobs[2].ID, "--detach")
	u.ok("wait", "--label", "sweep=lr")

	bystander := u.submit("--label sweep=other", "await never")
	for range 5 {
		u.submit("--label sweep=wd", "await never")
	}
	u.ok("cancel", "--label", "sweep=wd")
	assert.Contains(t, u.fails("wait", "--label", "sweep=wd"), "5 of 5 did not succeed")
	u.awaitRunning(bystander)
	assert.Regexp(t, bystander+` .* sweep=other`, u.ok("jobs"))
	assert.Contains(t, u.fails("cancel", "--label", "sweep=typo"), "has the label sweep=typo")
}
