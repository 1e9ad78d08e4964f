//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

const savesUnheard = `
c = manager(FOLDER, every=1, keep=1)
if whole(c.resume()) == 0:
    advance(c, 1)
    pause("unheard")
    advance(c, 2)
    c.wait()
    tell("saved")
    pause("finish")
`

// A frozen agent stands for one that is lost with records in its spool.
func TestTheRegistryHearsOfSavesThatALostNodeNeverReported(t *testing.T) {
	u := newDrillUser(t)
	cluster := u.up("--agents", "4", "--slots", "1", "--node-timeout", nodeTimeout.String())
	saveUnheard := func(u user, flags string, agent int) (d drill, thaw func()) {
		d = u.drill(flags, u.localFolder().in(savesUnheard))
		d.awaitRegistry("1 durable")
		thaw = freeze(u.t, cluster.AgentPIDs[agent])
		d.proceed("unheard")
		d.told("saved", 0)
		return d, thaw
	}
	u.sideBySide(map[string]func(user){
		"from a second node": func(u user) {
			d, thaw := saveUnheard(u, "--nnodes 2 --on local-0,local-1", 0)
			d.awaitRegistry("2 durable")
			thaw()
			d.proceed("finish")
			assert.Equal(u.t, []string{"2 durable"}, d.succeeds().registry())
		},
		"from the attempt that resumes": func(u user) {
			u.ok("nodes", "cordon", "local-3")
			d, _ := saveUnheard(u, "--on local-2,local-3", 2)
			process, runner := d.pids(0)
			kill(u.t, cluster.AgentPIDs[2], runner, process)
			u.ok("nodes", "uncordon", "local-3")
			latest := d.ends(client.JobStateSucceeded).LatestCheckpoint
			assert.EqualValues(u.t, 2, latest.Step)
			u.ok("checkpoints", "verify", latest.Path)
		},
	})
}
