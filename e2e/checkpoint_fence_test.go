//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

// The first to have the folder saves once more after it has been replaced; with keep=1, that would delete its successor's.
const savesOnWhenReplaced = `
c = manager(FOLDER, every=1, keep=1, retry_for=0)
step = whole(c.resume())
advance(c, step + 1)
c.wait()
tell(f"saved{step + 1}")
if step == 0:
    pause("replaced")
    tell("fenced", raised(lambda: (advance(c, 9), c.wait())))
pause("finish")
`

func TestOnlyTheLatestOwnerOfAFolderSaves(t *testing.T) {
	u := newDrillUser(t)
	flags := []string{"--slots", "8", "--node-timeout", nodeTimeout.String(), "--agents"}
	cluster := u.up(append(flags, "2")...)
	u.sideBySide(map[string]func(user){
		"a replaced attempt": func(u user) {
			folder := u.localFolder()
			d := u.drill("--max-restarts 1 --on local-1,local-2", folder.in(savesOnWhenReplaced))
			d.told("saved1", 0)
			_, runner := d.pids(0)
			fromJSON[any](u, append([]string{"up"}, append(flags, "3")...)...)
			thawAgent, thawRunner := freeze(u.t, cluster.AgentPIDs[1]), freeze(u.t, runner)
			d.told("saved2", 0)
			thawRunner()
			d.proceed("replaced")
			assert.Contains(u.t, d.told("fenced", 0), "may no longer save there")
			thawAgent()
			d.proceed("finish")
			d.succeeds()
			assert.Equal(u.t, []string{"2"}, folder.saves())
		},
		"a second job": func(u user) {
			folder := u.localFolder()
			first := u.drill("--on local-0", folder.in(savesOnWhenReplaced))
			first.told("saved1", 0)
			refused := u.drill("--on local-0", folder.in(savesOnWhenReplaced))
			assert.Contains(u.t, refused.ends(client.JobStateFailed).Reason, "the job "+first.id+" is running")

			_, runner := first.pids(0)
			thaw := freeze(u.t, runner) // nobody can tell this from its death
			second := u.drill("--on local-0", folder.in(savesOnWhenReplaced))
			second.told("saved2", 0)
			thaw()
			first.proceed("replaced")
			assert.Contains(u.t, first.told("fenced", 0), "of the job "+second.id+" has taken over")
			first.proceed("finish")
			second.proceed("finish")
			first.ends(client.JobStateFailed)
			second.succeeds()
			assert.Equal(u.t, []string{"2"}, folder.saves())
		},
	})
}
