//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

func TestRanksLoadAnotherJobsCheckpointsByItsName(t *testing.T) {
	u := newDrillUser(t)
	u.write(map[string]string{"pre@2/notes.txt": ""})
	port, token := u.serve("--listen", "127.0.0.1:0")
	for _, name := range []string{"a", "b", "c", "d"} {
		u.join(name, "http://127.0.0.1:"+port, token, "--slots", "2")
	}
	const savers, loaders = "--nnodes 2 --on a,b --name ", "--nnodes 2 --on c,d --name "

	// It starts before any node has a checkpoint, and loads while the other job saves.
	follower := u.drill(loaders+"follower", `
c = manager(read_only=True)
tell("ready")
pause("saved")
steps = []
while len(set(steps)) < 3:
    steps.append(whole(c.load("pre@latest")))
tell("steps", *steps)
`)
	follower.told("ready", 0)
	pre := u.drill(savers+"pre", `
c, step = manager(every=1, blocking=True), 0
while step < 3 or not ry.group().all_gather(np.array([(signals / "enough").exists()])).any():
    advance(c, step := step + 1)
    tell(f"saved{step}-")
    time.sleep(0.1)
tell("last", step)
`)
	pre.told("saved3-", 0)
	u.awaitJob(pre.id, "a checkpoint", func(j client.Job) bool { return j.LatestCheckpoint != nil })
	follower.proceed("saved")
	follower.bothTold("steps")
	follower.succeeds()
	pre.proceed("enough")
	last := pre.succeeds().bothTold("last")

	namesake := u.drill(loaders+"pre", `
c = manager(read_only=True)
tell("latest", whole(c.load("pre@latest")))
assert whole(c.load("`+pre.id+`@1")) == 1
assert whole(ry.Checkpoints.from_config(state, {"load_ckpt_info": {"path": "pre@3"}}).resume()) == 3
for name, path in {"job": "nobody@latest", "step": "pre@99999", "empty": "follower@latest", "folder": "pre@2"}.items():
    tell(name, raised(c.load, path))
tell("save", raised(manager, "pre@latest"))
`).succeeds()
	assert.Equal(t, last, namesake.bothTold("latest"))
	assert.Contains(t, namesake.log(), "which the job "+pre.id+" saved")
	for name, message := range map[string]string{
		"job":    "nobody@latest: no job has the id nobody, and none of yours has that name",
		"step":   "pre@99999: none of your 2 jobs named pre has a checkpoint of step 99999 in storage",
		"empty":  "job " + follower.id + " has no durable checkpoint",
		"folder": "/pre@2",
		"save":   "can only be loaded; for a folder of that name, write ./pre@latest",
	} {
		assert.Contains(t, namesake.bothTold(name), message)
	}
}

func TestAResumedJobsInheritedCheckpointIsReadButNotDeleted(t *testing.T) {
	u := newDrillUser(t)
	u.up()
	first := u.drill("", `
c = manager(every=1)
if not c.resume():
    advance(c, 1)
`).succeeds()
	resumed := strings.TrimSpace(u.ok("resume", "--detach", first.id))
	u.ok("wait", resumed)
	u.drill("", `assert whole(manager(read_only=True).load("`+resumed+`@latest")) == 1`).succeeds()
	u.ok("checkpoints", "verify", resumed+"@1")
	assert.Contains(t, u.fails("checkpoints", "delete", resumed+"@latest"), "to delete it, give "+first.id+"@1")
}
