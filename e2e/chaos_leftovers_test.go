//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/testkit"
)

// settle has an attempt start, and save, with all nodes back: only such a one sweeps the disks of those that were away.
func (j training) settle() {
	j.awaitSteps(5)
	testkit.Await(j.t, "all nodes to be back", func() bool {
		return !slices.ContainsFunc(j.nodes(), func(n client.Node) bool { return n.State != client.NodeStateReady })
	})
	before := j.awaitSteps(1)
	killRank.strike(j, j.victim(0))
	j.await("a save by a new attempt", func(p position) bool { return p.Attempt > before.Attempt && p.Step > p.Resumed+25 })
}

func (j training) checkNothingIsLeft() {
	// Nodes clean up after the job has ended.
	for deadline := time.Now().Add(testkit.Patience / 4); len(j.leftovers()) > 0 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	assert.Empty(j.t, j.leftovers())
	j.checkDisks()
}

func (j training) leftovers() (left []string) {
	for _, n := range j.nodes() {
		if n.FreeSlots != n.Slots || len(n.Jobs) > 0 {
			left = append(left, "a slot on "+n.Name)
		}
	}
	for _, n := range j.yard.nodes {
		for _, pid := range n.pids() {
			if pid != n.agent.Process.Pid {
				left = append(left, fmt.Sprintf("a process on %s: %s", n.name, commandOf(pid)))
			}
		}
		if ports := n.tool("ss").ok("--no-header", "--listening", "--tcp", "--udp", "--unix", "--numeric"); strings.Count(ports, "\n") > 1 {
			left = append(left, fmt.Sprintf("more ports on %s than that of the agent's files: %s", n.name, ports))
		}
		left = append(left, j.strayFiles(n)...)
	}
	return left
}

// strayFiles returns all but what a node keeps by design.
func (j training) strayFiles(n *node) (stray []string) {
	dir := j.nodeDir(n.name)
	stray, _ = filepath.Glob(filepath.Join(dir, "runners/*"))
	for _, top := range []string{dir, n.temporary} {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !keptByDesign.MatchString(strings.TrimPrefix(path, dir)) {
				stray = append(stray, path)
			}
			return nil // what has just been removed is not stray
		})
	}
	return stray
}

var keptByDesign = regexp.MustCompile(`^/(agent\.\w+|credential\.json|instance|lock|(bundles|shipped)/\w+|sdk/\w+/.*|` +
	`jobs/\w+/(hosts|records\.txt|train\.py)|` +
	`storage/jobs/\w+/default/(owner/\d+(\.alive|\.saved)?|\d+/\w[\w.-]+\.(safetensors|manifest\.json)))$`)

// checkDisks wants the two checkpoints that the script keeps, whole wherever they are, and no others.
func (j training) checkDisks() {
	steps := map[string]bool{}
	for _, n := range j.yard.nodes {
		path := filepath.Join(j.nodeDir(n.name), "storage/jobs", j.id, "default")
		at, err := storage.Parse(path)
		require.NoError(j.t, err)
		store, err := at.Open(storage.Environment{})
		require.NoError(j.t, err)
		saves, err := stored.List(j.t.Context(), []stored.Place{{Store: store}})
		require.NoError(j.t, err)
		for _, found := range saves {
			steps[found.Dir] = true
			assert.True(j.t, found.Committed(), "%s has an unfinished save of step %s", n.name, found.Dir)
		}
		if len(saves) > 0 {
			j.ok("checkpoints", "verify", path)
		}
	}
	assert.Len(j.t, steps, 2)
}
