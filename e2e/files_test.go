//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/testkit"
)

func (u user) files(args ...string) (files []string) {
	u.t.Helper()
	for _, file := range fromJSON[[]console.NodeFile](u, append([]string{"files"}, args...)...) {
		files = append(files, file.Node+":"+file.Path)
	}
	return files
}

func (u user) contentOf(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(filepath.Join(u.folder, name))
	require.NoError(u.t, err)
	return string(content)
}

func TestResultsAreListedAndFetched(t *testing.T) {
	c := newUser(t, map[string]string{"code.py": "unchanged", "config": "before"}).serveBalanced()
	data := t.TempDir()
	testkit.WriteFiles(t, data, map[string]string{"private": "not the job's"})
	id := c.submit("--nnodes 2 --name fit", `
		mkdir -p out/empty many; printf latter > config; ln -s `+data+` data; ln -s same out/latest
		seq 300000 > out/same; chmod 750 out/same; touch -d 2020-02-02T00:00:00Z out/same
		echo $RANKYARD_NODE > out/shard-$RANKYARD_NODE; echo $RANKYARD_NODE > who
		if [ $RANKYARD_NODE = a ]; then (cd many; seq 101 | xargs touch); fi`)
	c.ok("wait", id)
	u := c.user
	u.folder = t.TempDir()

	assert.Equal(t, []string{"b:config", "b:data", "b:out/latest", "b:out/same", "b:out/shard-b", "b:who"}, u.files("fit", "--node", "b"))
	assert.Contains(t, u.files("fit", "--all"), "a:code.py")
	assert.Equal(t, []string{"a:out/shard-a"}, u.files("fit", "out/shard-a"))
	table := u.ok("files", "fit")
	for _, row := range []string{`a +1.9 MiB .* out/same\n`, `a +0 B .* many/ \(101 files\)\n`, `b +- .* data -> ` + regexp.QuoteMeta(data)} {
		assert.Regexp(t, row, table)
	}
	assert.Equal(t, 102, strings.Count(u.ok("files", "fit", "many"), "\n"))

	u.ok("cp", "fit:out", ".")
	u.ok("cp", "fit:out", "renamed")
	for _, copied := range []string{"out", "renamed"} {
		assert.Equal(t, "a\nb\n", u.contentOf(copied+"/shard-a")+u.contentOf(copied+"/shard-b"), "the nodes' files are merged")
		assert.Equal(t, 300000, strings.Count(u.contentOf(copied+"/latest"), "\n"))
		assert.DirExists(t, filepath.Join(u.folder, copied, "empty"))
	}
	u.ok("cp", "fit:out/latest", "one")
	info, err := os.Lstat(filepath.Join(u.folder, "one"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o750), info.Mode())
	assert.Equal(t, time.Date(2020, 2, 2, 0, 0, 0, 0, time.UTC), info.ModTime().UTC())
	assert.Equal(t, "latter", u.ok("cp", "fit:config", "-"))
	assert.Equal(t, "b\n", u.ok("cp", "fit:who", "-", "--node", "b"))
	assert.Contains(t, u.ok("cp", "fit:", "whole", "--node", "b")+u.contentOf("whole/code.py"), "unchanged")
	assert.NoFileExists(t, filepath.Join(u.folder, "whole/data"))

	asked := u.onTerminal("cp", "fit:who", "chosen").answer("which node (a, b)?", "b\n").wait()
	assert.Zero(t, asked.code)
	assert.Contains(t, asked.stdout, "2.0 b of 2.0 b", "a terminal shows progress")
	assert.Equal(t, "b\n", u.contentOf("chosen"))

	for line, refusal := range map[string]string{
		"cp fit:who x":          "who differs between a, b; choose with --node",
		"cp fit:. x":            "who differs between a, b",
		"cp fit:data x":         "it is a link to " + data,
		"cp fit:data/private x": "on a: data/private: it leads out of the job's folder",
		"files fit ../..":       "it leads out of the job's folder",
		"cp fit:gone x":         "gone does not exist on a, b",
		"cp fit:out -":          "only a file can go to standard output",
		"cp fit:out one":        "out is a folder, and one is not",
		"cp fit:config x/":      "there is no folder x/",
		"cp one fit:one":        "cp only fetches",
		"files fit --node c":    "has not run on c, only on a, b",
	} {
		assert.Contains(t, u.fails(strings.Fields(line)...), refusal, line)
		assert.NoFileExists(t, filepath.Join(u.folder, "x"))
	}

	kill(t, c.agents["b"].Process.Pid)
	for _, args := range [][]string{{"files", "fit"}, {"cp", "fit:out", "partial"}} {
		assert.Contains(t, u.fails(args...), "b cannot be reached")
	}
	assert.Equal(t, "a\n", u.contentOf("partial/shard-a"))
	u.ok("cp", "fit:out", "partial", "--node", "a")
}

func TestAGrowingFileIsFetchedAsFarAsItHasGot(t *testing.T) {
	c := newUser(t, nil).serveBalanced()
	id := c.submit("--on a --grace 0s", `seq 500000 > log; echo begun; while :; do echo 0 >> log; sleep 0.01; done`)
	c.start("logs", id, "-f").awaitOutput("begun")
	c.ok("cp", id+":log", "early")
	c.ok("cancel", id)
	c.fails("wait", id)
	early := c.contentOf("early")
	assert.Contains(t, early, "\n500000\n")
	assert.True(t, strings.HasPrefix(c.ok("cp", id+":log", "-"), early))
}

func TestRmAsksFirstAndDeletesOnlyTheFolder(t *testing.T) {
	c := newDrillUser(t).serveBalanced()
	data := t.TempDir()
	testkit.WriteFiles(t, data, map[string]string{"private": "not the job's"})
	d := c.drill("--nnodes 2 --name fit", `
os.symlink("`+data+`", "data")
open("result", "wb").write(bytes(3 << 20))
advance(manager("run", every=1), 1)
pause("end")
`)
	c.awaitRunning(d.id)
	assert.Contains(t, c.fails("rm", "fit", "--yes"), "job "+d.id+" is using the folder")
	d.proceed("end")
	d.succeeds()

	assert.Contains(t, c.as("ada").fails("rm", d.id, "--yes"), "belongs to me")
	assert.Contains(t, c.fails("rm", "fit"), "confirm with --yes")
	declined := c.onTerminal("rm", "fit").answer("[y/N]", "\n").wait()
	assert.Equal(t, 1, declined.code)
	assert.Regexp(t, `a +3.0 MiB .*\n *b +3.0 MiB`, declined.stdout)
	inPlace := c.submit("--name fit --in-place", "true")
	c.ok("wait", inPlace)
	assert.Contains(t, c.fails("rm", "fit", "--yes"), "the name fit is ambiguous")
	assert.Contains(t, c.fails("rm", inPlace, "--yes"), "it ran in place")
	assert.DirExists(t, c.jobFolder("a", d.id))

	accepted := c.onTerminal("rm", d.id, "--node", "a").answer("[y/N]", "y\n").wait()
	assert.Zero(t, accepted.code)
	assert.Contains(t, accepted.stdout, "rankyard checkpoints delete "+d.id+"@STEP")
	assert.NoDirExists(t, c.jobFolder("a", d.id))
	assert.DirExists(t, c.jobFolder("b", d.id))
	c.ok("rm", d.id, "--yes")
	left, _ := filepath.Glob(c.jobFolder("[ab]", "*"))
	assert.Empty(t, left)
	assert.FileExists(t, filepath.Join(data, "private"))
	assert.Contains(t, c.fails("files", d.id), "the folder of job "+d.id+" does not exist on a, b")
	c.ok("checkpoints", "verify", d.id+"@latest")

	kill(t, c.agents["b"].Process.Pid)
	assert.Contains(t, c.fails("rm", d.id, "--yes"), "b cannot be reached")
}

func TestALocalJobsFolderIsTheUsersOwn(t *testing.T) {
	u := newUser(t, map[string]string{"older": ""})
	u.up("--agents", "2")
	u.ok(shell("--name fit --nnodes 2", "echo $RANK >> result")...)
	assert.Equal(t, []string{"local-0:result"}, u.files("fit"), "once, though two agents see it")
	assert.Contains(t, u.fails("cp", "fit:result", "."), "nothing to copy")
	assert.Contains(t, u.fails("rm", "fit", "--yes"), "it ran in place, in your "+u.folder)
}

func TestCheckpointsOnNodesAreReadThroughTheServer(t *testing.T) {
	c := newDrillUser(t).serveBalanced()
	saved := c.drill("--nnodes 2 --name fit", `advance(manager("run", every=1), 1, 2)`).ends(client.JobStateSucceeded).LatestCheckpoint
	require.Equal(t, []string{"a", "b"}, saved.Nodes)
	onNode := func(node string) string {
		return filepath.Join(c.nodeDir(node), "storage", strings.TrimPrefix(saved.Path, "nodes:"))
	}
	export := func(from, to string) result {
		return c.start("checkpoints", "export", from, to, "--entry", "common").wait()
	}
	require.Zero(t, export(onNode("a"), "direct").code)
	matches := func(r result, file string) {
		t.Helper()
		require.Zero(t, r.code, r.stderr)
		assert.True(t, c.contentOf("direct") == c.contentOf(file))
	}
	matches(export("fit@latest", "fetched"), "fetched")
	assert.Regexp(t, `\n1 +intact`, c.ok("checkpoints", "verify", "fit@1"))

	files, _ := filepath.Glob(filepath.Join(onNode("a"), "*.safetensors"))
	for _, file := range files {
		require.NoError(t, os.Truncate(file, 9))
	}
	assert.Contains(t, c.fails("checkpoints", "verify", "fit@2"), "on a has 9 bytes")
	matches(export("fit@latest", "mended"), "mended")

	kill(t, c.agents["a"].Process.Pid)
	r := export("fit@latest", "mirrored")
	matches(r, "mirrored")
	assert.Contains(t, r.stderr, "a cannot be reached")
	kill(t, c.agents["b"].Process.Pid)
	assert.Contains(t, export("fit@latest", "never").stderr, "no copy of fit@latest can be read")
}
