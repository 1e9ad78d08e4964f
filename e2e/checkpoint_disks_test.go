//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// A shipped job's relative path lies in the storage of each node, which local agents do not share.
func TestCheckpointsOnTheNodesOwnDisks(t *testing.T) {
	u := newDrillUser(t)
	cluster := u.up("--agents", "4", "--slots", "4")
	const first, others = "--ship --nnodes 2 --on local-0,local-1", "--ship --nnodes 2 --on local-2,local-3"
	saved := u.drill(first, `
for path in None, "run":
    advance(manager(path, every=1, keep=1), 1, 2)
`).ends(client.JobStateSucceeded)
	assert.Equal(t, []string{"local-0", "local-1"}, saved.LatestCheckpoint.Nodes)
	copies, _ := filepath.Glob(filepath.Join(u.home, "local/local-[01]/storage/@*/run/2"))
	require.Len(t, copies, 2)
	for _, path := range append(copies, filepath.Join(u.home, "local/storage/jobs", saved.ID, "default/2")) {
		u.ok("checkpoints", "verify", path)
		assert.NoDirExists(t, filepath.Join(path, "../1"))
	}

	const resumes = `assert whole(manager("run", every=1).resume()) == 2`
	// From the cluster's own home, run would revive the agents.
	remote := u.with("RANKYARD_HOME="+t.TempDir(), "RANKYARD_SERVER="+cluster.URL, "RANKYARD_TOKEN="+cluster.Token)
	remote.drill(others, resumes).succeeds()
	kill(t, cluster.AgentPIDs[0])
	assert.NotContains(t, remote.drill(others, resumes).succeeds().log(), "never let go")
	kill(t, cluster.AgentPIDs[1])
	assert.Regexp(t, "the newest checkpoint of .*run is on local-0, which cannot be reached", remote.drill(others, resumes).ends(client.JobStateFailed).Reason)

	u.up()
	log := u.drill(others, `
c = manager("run", every=1, keep=1)
advance(c, whole(c.resume()) + 1)
`).succeeds().log()
	assert.NotContains(t, log, "never let go of nodes:@"+saved.Owner+"/run on local-3", "a failed job lets go of its mirror too")
	left, _ := filepath.Glob(filepath.Join(u.home, "local/local-*/storage/@*/run/[0-9]"))
	assert.Len(t, left, 2, "keep=1 reaches the former home and mirror")

	// A file in the way on the home holds the save up until the lead dies, and the mirror's runner finishes it.
	home := filepath.Dir(copies[0])
	testkit.WriteFiles(t, home, map[string]string{"4": "in the way"})
	d := u.drill(first, `
c = manager("run", every=1)
advance(c, whole(c.resume()) + 1)
pause("never")
`)
	d.awaitRegistry("4 staged")
	_, lead := d.pids(0)
	kill(t, lead)
	assert.Equal(t, []string{"local-1"}, d.ends(client.JobStateFailed).LatestCheckpoint.Nodes)
	u.drill(others, `assert whole(manager("run", read_only=True).resume()) == 4`).succeeds()
}
