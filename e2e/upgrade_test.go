//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/testkit"
)

// upgraded trains until told to hold, and then makes a last save that goes to memory only.
const upgraded = `
c, attempt = manager("run", every=10, memory_every=1), ry.attempt()
step = whole(c.resume())
tell(f"resumed-{attempt}-", step)
while not ry.group().all_reduce(np.array(int((signals / f"hold-{attempt}").exists()))) or step % 10 == 9:
    advance(c, step := step + 1)
    tell("step", step)
    time.sleep(0.05)
c.wait()
assert advance(c, step + 1)
c.wait()
tell(f"held-{attempt}-", step + 1)
pause("finish")
`

func TestAnUpgradeLeavesJobsRunning(t *testing.T) {
	u := newDrillUser(t)
	program, otherProtocol := filepath.Join(t.TempDir(), "rankyard"), filepath.Join(t.TempDir(), "rankyard")
	output, err := exec.Command("go", "build", "-ldflags", "-X github.com/rankyard/rankyard/agents/wire.DataPlane=next", "-o", otherProtocol, "../cmd/rankyard").CombinedOutput()
	require.NoError(t, err, "%s", output)
	install := func(build string) { u.running("install").ok(build, program) } // a new file, under the old name
	install(plainBuild)
	u = u.running(program)
	cluster := u.up("--agents", "2", "--slots", "2", "--encrypt-runners")
	d := u.drill("--ship --nnodes 2 --max-restarts 2", upgraded)
	d.bothTold("resumed-0-")

	ranks := func() []client.Rank {
		attempts := u.job(d.id).Attempts
		return attempts[len(attempts)-1].Ranks
	}
	runsProgram := func(pid int) bool {
		running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		installed, _ := os.Stat(program)
		return err == nil && os.SameFile(running, installed)
	}
	newRunners := func() (are []bool) {
		for rank := range 2 {
			_, runner := d.pids(rank)
			are = append(are, runsProgram(runner))
		}
		return are
	}
	restart := func(pid *int) {
		testkit.Await(t, "the ranks to be reported", func() bool { return ranks()[0].PID != nil && ranks()[1].PID != nil })
		before := ranks()
		require.NoError(t, syscall.Kill(*pid, syscall.SIGTERM))
		awaitDeath(t, *pid)
		revived := fromJSON[localcluster.Summary](u, "up")
		cluster.ServerPID = revived.ServerPID
		copy(cluster.AgentPIDs, revived.AgentPIDs)
		require.True(t, runsProgram(*pid))
		step := d.told("step", 0)
		testkit.Await(t, "training to go on", func() bool { return d.told("step", 0) != step })
		assert.Equal(t, before, ranks())
	}
	killARank := func(attempt int) {
		d.proceed(fmt.Sprint("hold-", attempt))
		held := d.bothTold(fmt.Sprintf("held-%d-", attempt))
		kill(t, *ranks()[1].PID)
		assert.Equal(t, held, d.bothTold(fmt.Sprintf("resumed-%d-", attempt+1)), "the save that only memory had")
		testkit.Await(t, "the registry to have the save", func() bool { return strings.Contains(fmt.Sprint(d.registry()), held+" durable") })
	}

	// Builds with one data-plane protocol can share an attempt.
	install(raceBuild)
	restart(&cluster.ServerPID)
	restart(&cluster.AgentPIDs[1])
	killARank(0)
	assert.Equal(t, []bool{false, true}, newRunners())

	install(otherProtocol)
	restart(&cluster.ServerPID)
	restart(&cluster.AgentPIDs[0])
	waiting := u.submit("--nnodes 2", "true")
	u.awaitJob(waiting, "the reason", func(j client.Job) bool {
		return strings.Contains(j.Reason, "one data-plane protocol: 1 on local-1, and next on local-0")
	})
	restart(&cluster.AgentPIDs[1])
	u.ok("wait", waiting)
	assert.Equal(t, []bool{false, false}, newRunners())
	killARank(1)
	assert.Equal(t, []bool{true, true}, newRunners())

	d.proceed("hold-2")
	d.proceed("finish")
	log := d.succeeds().log()
	assert.Equal(t, 3, strings.Count(log, "replacing the runner"), log)
	assert.NotContains(t, log, "WARNING")
}

// The test stands in for an agent of a later release, which has only this word in common with the runner.
func TestARunnerThatIsRetiredInMidAttemptLosesNoSave(t *testing.T) {
	u := newDrillUser(t)
	cluster := u.up()
	d := u.drill("--max-restarts 1", upgraded)
	d.proceed("hold-0")
	d.proceed("hold-1")
	held := d.told("held-0-", 0)
	_, runner := d.pids(0)
	kill(t, cluster.AgentPIDs[0])
	require.NoError(t, nodedir.Node(filepath.Join(u.home, "local/local-0")).Runner(d.id).WithSocket(func(path string) error {
		conn, err := net.Dial("unix", path)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write([]byte(`{"retire": true}`))
		return err
	}))
	awaitDeath(t, runner)
	u.ok("up")
	assert.Equal(t, held, d.told("resumed-1-", 0))
	d.proceed("finish")
	assert.Contains(t, d.ends(client.JobStateSucceeded).Attempts[0].Failure.Message, "cannot speak to the job's runner")
}
