//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestCheckpointsInASharedFolder(t *testing.T) {
	u := newLoneDrillUser(t)
	cluster := u.up("--agents", "2", "--slots", "16")
	u.sideBySide(map[string]func(user){
		"save and stop":    saveAndStop,
		"stop file":        stopFileIsObeyed,
		"cancel":           cancelSaves,
		"cancel in vain":   cancelKeepsItsGrace,
		"pins":             pinsOutliveTheirJob,
		"damage":           damagedCheckpointsArePassedOver,
		"death after step": lastSaveOfADeadRankIsStored,
	})

	folder := u.localFolder()
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, every=1, keep=2)
tell("ready")
pause("server is down")
advance(c, 1, 2, 3)
`))
	d.bothTold("ready")
	kill(t, cluster.ServerPID)
	d.proceed("server is down")
	testkit.Await(t, "saves without the server", func() bool { return strings.Join(folder.saves(), " ") == "3 2" })
	u.up()
	assert.Equal(t, []string{"3 durable", "2 durable"}, d.succeeds().registry())
}

func saveAndStop(u user) {
	folder, d := u.localFolder(), u.newDrill()
	command, err := json.Marshal([]string{"python", drillScript, d.signals, folder.in(`train(manager(FOLDER))`)})
	require.NoError(u.t, err)
	u.write(map[string]string{"roles.yaml": fmt.Sprintf("roles:\n  train: {nodes: 2, command: %s}\n  idle: {command: [sleep, '600']}\n", command)})
	d.id = strings.TrimSpace(u.ok("run", "--detach", "-f", "roles.yaml"))
	d.bothTold("training")
	path := strings.TrimSpace(u.ok("save", d.id))
	assert.Equal(u.t, []string{filepath.Base(path)}, folder.saves())
	u.ok("stop", d.id)
	u.ok("wait", d.id)
	last := d.ends(client.JobStateStopped).LatestCheckpoint
	assert.Equal(u.t, []string{fmt.Sprint(last.Step), filepath.Base(path)}, folder.saves())
	u.ok("checkpoints", "verify", d.id+"@latest")
}

func stopFileIsObeyed(u user) {
	folder := u.localFolder()
	stopFile := filepath.Join(folder.path, "stop")
	d := u.drill("--nnodes 2", folder.in(`
c = manager(FOLDER, stop_file=FOLDER + "/stop")
for order, steps, saved in ("-2", [1, 2, 3], [2]), ("soon", [4], []), ("-1\r\n", [5, 6], [5]), ("8", [7, 8, 9], None):
    ry.group().barrier()
    if rank == 0:
        Path(FOLDER, "stop").write_text(order)
    ry.group().barrier()
    assert advance(c, *steps) == saved
`))
	assert.Equal(u.t, "stopped by its stop file", d.ends(client.JobStateStopped).Reason)
	assert.Equal(u.t, []string{"8", "5", "2"}, folder.saves())
	assert.Contains(u.t, d.log(), `not "soon"; it is ignored`)
	content, _ := os.ReadFile(stopFile)
	assert.Equal(u.t, "0", string(content))
}

func cancelSaves(u user) {
	folder := u.localFolder()
	d := u.drill("--nnodes 2 --grace 1h", folder.in(`train(manager(FOLDER))`))
	d.bothTold("training")
	u.ok("cancel", d.id)
	last := d.ends(client.JobStateCancelled).LatestCheckpoint
	require.NotNil(u.t, last)
	assert.Equal(u.t, []string{fmt.Sprint(last.Step)}, folder.saves())
}

func cancelKeepsItsGrace(u user) {
	const grace = 8 * time.Second
	d := u.drill("--grace "+grace.String(), u.localFolder().in(`
import signal
signal.signal(signal.SIGTERM, lambda *_: tell("terminated"))
c = manager(FOLDER)
tell("ready")
pause("never")
`))
	d.told("ready", 0)
	process, _ := d.pids(0)
	asked := time.Now()
	u.start("cancel", d.id)
	d.told("terminated", 0)
	terminated := time.Now()
	awaitDeath(u.t, process)
	assert.GreaterOrEqual(u.t, time.Since(asked), grace)
	assert.Less(u.t, time.Since(terminated), grace*3/4, "the time to save in is part of the grace")
	d.ends(client.JobStateCancelled)
}

func pinsOutliveTheirJob(u user) {
	folder := u.localFolder()
	first := u.drill("", folder.in(`
c = manager(FOLDER, keep=1)
state.update(state_at(1))
c.save(1)
train(c)
`))
	first.awaitRegistry("1 durable")
	u.ok("checkpoints", "pin", first.id+"@1")
	u.ok("stop", first.id) // orders come in order, so the pin is there before this save
	assert.Len(u.t, folder.saves(), 2)

	later := u.drill("", folder.in(`advance(manager(FOLDER, every=1, keep=1), 9000)`)).succeeds()
	assert.Equal(u.t, []string{"9000", "1"}, folder.saves())
	assert.Equal(u.t, []string{"1 durable"}, first.registry())
	assert.Contains(u.t, u.fails("checkpoints", "delete", first.id+"@1"), "pinned")
	u.ok("checkpoints", "unpin", first.id+"@1")
	u.ok("checkpoints", "delete", first.id+"@1")
	assert.Equal(u.t, []string{"9000"}, folder.saves())
	assert.Empty(u.t, first.registry())
	u.ok("checkpoints", "export", later.id+"@latest", "exported.safetensors", "--entry", "common")
	assert.FileExists(u.t, filepath.Join(u.folder, "exported.safetensors"))
}

func lastSaveOfADeadRankIsStored(u user) {
	folder := u.localFolder()
	d := u.drill("", folder.in(`advance(manager(FOLDER, every=1), 1); os.kill(os.getpid(), 9)`))
	assert.Contains(u.t, d.ends(client.JobStateFailed).Reason, "SIGKILL")
	assert.Equal(u.t, []string{"1 durable"}, d.registry())
	u.ok("checkpoints", "verify", folder.path+"/1")
}
