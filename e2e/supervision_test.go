//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

// escape leaves a process that has no parent, session or environment in common with
// the rank and ignores SIGTERM. It adds its id, and the rank its own, to the file pids.
const escape = `(env -i setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &); echo $$ >> pids; `

func TestAJobSucceedsWhenItsLastRankDoes(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	id := u.submit("--nnodes 2 --grace 0.1", escape+`[ $RANK = 0 ] || await go`)
	pids := u.awaitPIDs("pids", 4)
	j := u.awaitJob(id, "rank 0 to finish", func(j client.Job) bool { return j.Attempts[0].Ranks[0].ExitCode != nil })
	assert.False(t, j.State.Ended())
	u.signal("go")
	u.ok("wait", id)
	assert.Empty(t, living(pids...))
}

func TestRanksThatExit0WhenStoppedAreNoSuccess(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2", "--slots", "2")
	stderr := u.fails(shell("--name j --nnodes 2 --nproc-per-node 2 --max-restarts 2", `
		n=$TORCHELASTIC_RESTART_COUNT; trap 'exit 0' TERM; echo "attempt $n"; touch ready$n.$RANK
		if [ $RANK = 3 ]; then await ready$n.0; await ready$n.1; await ready$n.2; echo "last words $n" >&2; exit 7; fi
		await never`)...)
	assert.Contains(t, stderr, "and 2 restarts\nFirst failure: rank default/3 on local-1: exited with code 7\n    last words 2\n")
	j := u.job("j")
	require.Len(t, j.Attempts, 3)
	for _, attempt := range j.Attempts {
		for _, rank := range attempt.Ranks[:3] {
			assert.Equal(t, []any{client.RankStateStopped, 0}, []any{rank.State, *rank.ExitCode})
		}
	}
	assert.Equal(t, "attempt 1\nlast words 1\n", strings.Join(sortedLines(u.ok("logs", "j", "--rank", "3", "--attempt", "1")), "\n")+"\n")
	u.fails("wait", "j")

	assert.Contains(t, u.fails(shell("--name crash", "kill -SEGV $$")...), "killed by SIGSEGV")
	crash := u.job("crash").Attempts[0]
	assert.Equal(t, []any{client.FailureKindSignal, -11}, []any{crash.Failure.Kind, *crash.Ranks[0].ExitCode})

	u.write(map[string]string{"teardown.py": "import atexit, os\natexit.register(os.abort)\nraise OSError('the cause')"})
	assert.Contains(t, u.fails("run", "teardown.py"), "First failure: rank default/0 on local-0: OSError: the cause (then killed by SIGABRT)\n")
}

func TestARestartKeepsItsSlotsFromTheQueue(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2", "--slots", "1")
	id := u.submit("--nnodes 2 --max-restarts 1 --grace 1h", `
		[ $RANKYARD_ATTEMPT = 1 ] && exec echo restarted >> order
		trap '' TERM; echo $$ >> pids; await fail$RANK; exit 1`)
	u.awaitPIDs("pids", 2)
	waiting := u.submit("--priority 9", "echo waiting >> order")
	u.signal("fail0")
	j := u.awaitJob(id, "one node to be empty", func(j client.Job) bool { return j.Attempts[0].Failure != nil })
	assert.Contains(t, j.Reason, "stopping the other ranks")
	u.signal("fail1")
	u.ok("wait", waiting)
	assert.Equal(t, "restarted\nrestarted\nwaiting\n", u.awaitFile("order", 3))
}

func TestCancellingEndsTheWholeTreeAndNothingElse(t *testing.T) {
	u := newUser(t, nil)
	u.up("--slots", "2")
	bystander := u.submit("--grace 0", strings.ReplaceAll(escape, "pids", "others")+"await never")
	others := u.awaitPIDs("others", 2)

	// The grace period is endless here, so the slot must stay taken for as long as the test likes.
	patient := u.submit("--grace 1h", `trap 'echo terminated; exit 0' TERM; `+escape+"await never")
	pids := u.awaitPIDs("pids", 2)
	next := u.submit("", "true")
	u.ok("cancel", patient)
	j := u.awaitJob(patient, "the rank to exit", func(j client.Job) bool { return j.Attempts[0].Ranks[0].ExitCode != nil })
	assert.Contains(t, j.Reason, "being cancelled")
	assert.Zero(t, u.nodes()[0].FreeSlots)
	assert.Equal(t, client.JobStateQueued, u.job(next).State)
	require.Len(t, living(pids...), 1)
	kill(t, living(pids...)...)
	assert.Contains(t, u.fails("wait", patient), "was cancelled by")
	assert.Contains(t, u.ok("logs", patient), "terminated\n")
	u.ok("wait", next)

	require.NoError(t, os.Remove(filepath.Join(u.folder, "pids")))
	run := u.start(shell("--name stubborn --grace 0.2", `trap '' TERM; `+escape+"await never")...)
	pids = u.awaitPIDs("pids", 2)
	require.NoError(t, run.Process.Signal(syscall.SIGINT))
	assert.Equal(t, 1, run.wait().code)
	assert.Empty(t, living(pids...))
	j = u.job("stubborn")
	assert.Equal(t, []any{client.JobStateCancelled, -9}, []any{j.State, *j.Attempts[0].Ranks[0].ExitCode})

	assert.Equal(t, others, living(others...))
	assert.Equal(t, client.JobStateRunning, u.job(bystander).State)
}

func TestTheAgentCleansUpAfterAKilledRunner(t *testing.T) {
	u := newUser(t, nil)
	agent := u.up("--slots", "2").AgentPIDs[0]
	u.submit("--grace 0", strings.ReplaceAll(escape, "pids", "others")+"await never")
	others := u.awaitPIDs("others", 2)
	id := u.submit("--max-restarts 1", escape+"echo attempt $RANKYARD_ATTEMPT; await never")
	runnerOf := func(attempt int) int {
		u.awaitJob(id, "the attempt's line", func(client.Job) bool { return strings.Count(u.ok("logs", id), "\n") > attempt })
		j := u.awaitJob(id, "the attempt's rank", func(j client.Job) bool { return j.Attempts[attempt].Ranks[0].PID != nil })
		return statusNumber(t, *j.Attempts[attempt].Ranks[0].PID, "PPid")
	}

	first := u.awaitPIDs("pids", 2)
	kill(t, runnerOf(0))
	all := u.awaitPIDs("pids", 4)
	assert.Empty(t, living(first...), "the next attempt began beside them")

	kill(t, agent, runnerOf(1)) // the next agent was never their ancestor
	u.up()
	assert.Contains(t, u.fails("wait", id), "runner died")
	assert.Empty(t, living(all...))
	assert.Equal(t, client.FailureKindRunnerLost, u.job(id).Attempts[1].Failure.Kind)
	assert.Equal(t, "attempt 0\nattempt 1\n", u.ok("logs", id))
	assert.Equal(t, others, living(others...))
}

func TestWhatIsMissingFailsAtOnceAndNamesTheNode(t *testing.T) {
	u := newUser(t, map[string]string{
		"train.py": "", "data.txt": "", "bad.sh": "#!/no/such/shell\n",
		"job.yaml": "roles: {good: {command: touch started}, bad: {command: python gone.py}}",
	})
	u.up("--slots", "2")
	for want, args := range map[string]string{
		"the script trian.py does not exist in " + u.folder:                           "trian.py",
		"the interpreter /no/python does not exist; name one that the node has with":  "--python /no/python train.py",
		"the program nonesuch is neither on PATH nor in":                              "--no-python nonesuch",
		"the program " + u.folder + "/data.txt is not executable":                     "--no-python data.txt",
		"starting " + u.folder + "/bad.sh: no such file or directory (if it is a scr": "--no-python ./bad.sh",
		"the script gone.py does not exist":                                           "-f job.yaml",
	} {
		assert.Contains(t, u.fails(strings.Fields("run --name j --max-restarts 5 "+args)...), "node local-0: "+want)
		assert.Len(t, u.job("j").Attempts, 1)
	}
	assert.NoFileExists(t, filepath.Join(u.folder, "started"), "all ranks start, or none")
}
