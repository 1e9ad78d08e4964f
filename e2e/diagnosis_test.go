//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/client"
)

func hangs(flags, how string) []string {
	return append(strings.Fields("run --name hangs "+flags), testdata("hangs.py"), how)
}

func TestAStallIsFlaggedWithTheOddRank(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2", "--slots", "2")
	run := u.start(hangs("--grace 0s --nnodes 2 --nproc-per-node 2", "stall")...)
	run.awaitOutput("stalled: no step for")
	assert.Regexp(t, `after step 10; rank default/1 on local-0 is at hangs.py:\d+ in stall`, u.job("hangs").Reason)
	assert.Regexp(t, `(?s)^1 rank on local-0: default/1 \(stands out\)\n.* in stall\n.*3 ranks on local-0, local-1: default/0,2-3, waiting for others\n`,
		u.ok("stacks", "hangs"))
	u.signal("go")
	run.awaitOutput("it is making progress again")
	j := u.job("hangs")
	assert.Len(t, j.Attempts, 1)
	assert.Greater(t, j.Goodput.StalledSeconds, 10.0)
}

func TestAHangTimeoutNamesTheRank(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "3", "--slots", "1")
	for how, where := range map[string]string{"stuck_in_native_code": `is at hangs.py:\d+ in stuck_in_native_code`, "stop": "is stopped by a signal"} {
		assert.Regexp(t, `First failure: rank default/1 on local-1: no step for \d+s after step 10; it `+where,
			u.fails(hangs("--grace 0s --nnodes 3 --hang-timeout 15s", how)...))
		failure := u.job("hangs").Attempts[0].Failure
		assert.Equal(t, client.FailureKindHang, failure.Kind)
		assert.Contains(t, failure.Stacks["default/2"], "backward")
		assert.False(t, fromJSON[client.Stacks](u, "stacks", "hangs").Live)
	}
}

func TestAStragglerIsFlagged(t *testing.T) {
	u := newUser(t, nil)
	u.up("--slots", "3")
	u.start(hangs("--grace 0s --nproc-per-node 3", "slow")...).awaitOutput("the others keep waiting for rank default/1 on local-0")
	assert.Equal(t, 1, u.job("hangs").Attempts[0].Straggler.Rank)
}

func TestSurvivorsDoNotSitOutTheGraceInADeadCollective(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "3", "--slots", "1")
	u.start(hangs("--grace 24h --nnodes 3", "die")...).awaitOutput("job ")
	j := u.awaitJob("hangs", "the survivors to end", func(j client.Job) bool {
		return len(j.Attempts) > 0 && j.Attempts[0].Ranks[0].ExitCode != nil && j.Attempts[0].Ranks[2].ExitCode != nil
	})
	assert.Equal(t, client.RankStateStopped, j.Attempts[0].Ranks[0].State)
	assert.Equal(t, "exited with code 3", j.Attempts[0].Failure.Message)
}

func TestTheRankThatOthersLostIsBlamed(t *testing.T) {
	u := newUser(t, map[string]string{"lost.py": `
import contextlib, datetime, os, socket, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
group = dist.new_group(timeout=datetime.timedelta(seconds=5))
dist.barrier(group)
def stuck():
    time.sleep(3600)
def early():
    os._exit(0)
def tidy():
    try:
        raise ValueError("bad batch")
    finally:
        for fd in range(3, 100):
            with contextlib.suppress(OSError):
                connection = socket.socket(fileno=os.dup(fd))
                connection.getpeername()
                connection.shutdown(socket.SHUT_RDWR)
        while not os.path.exists("exited"):
            time.sleep(0.01)
        time.sleep(0.5)
if dist.get_rank() == 1:
    globals()[sys.argv[1]]()
try:
    dist.all_reduce(torch.ones(1), group=group)
finally:
    open("exited", "w").close()
`})
	u.up("--agents", "2", "--slots", "1")
	for _, c := range [][2]string{
		{"tidy", "ValueError: bad batch"},
		{"early", "exited with code 0 while others still needed it; then rank default/0 failed with RuntimeError"},
		{"stuck", `kept the others waiting, and is at lost.py:\d+ in stuck; then rank default/0 failed with RuntimeError`},
	} {
		assert.Regexp(t, "First failure: rank default/1 on local-1: "+c[1], u.fails("run", "--nnodes", "2", "lost.py", c[0]))
	}
}

func TestABugIsNotRetriedButAProgressingScriptIs(t *testing.T) {
	u := newUser(t, map[string]string{"bug.py": `
import os, sys, time
attempt = int(os.environ["RANKYARD_ATTEMPT"])
print(time.strftime("%X"), "reached", attempt if sys.argv[1:] else 0)
assert attempt == 3, "bad batch"
`})
	u.up()
	stderr := u.fails("run", "--max-restarts", "9", "bug.py")
	assert.Regexp(t, `(?s)and 1 restart\nFirst failure: .*AssertionError: bad batch\nIts last output:\n .* reached 0\nNot restarted again`, stderr)
	r := u.start("run", "--max-restarts", "9", "bug.py", "resumes").wait()
	assert.Zero(t, r.code)
	assert.Contains(t, r.stderr, "pausing for 1s, after 3 failures in a row")
}

// limitedGroup makes a cgroup with little memory, within the test's own.
func limitedGroup(t *testing.T) string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	top, limit, own := "/sys/fs/cgroup/memory", "memory.limit_in_bytes", regexp.MustCompile(`:memory:(.*)`)
	if !own.Match(memberships) {
		top, limit, own = "/sys/fs/cgroup", "memory.max", regexp.MustCompile(`0::(.*)|$`)
	}
	group := filepath.Join(top, string(own.FindSubmatch(memberships)[1]), fmt.Sprint("rankyard-test-", os.Getpid()))
	if err := os.Mkdir(group, 0o755); err != nil {
		t.Skip("cannot make a cgroup: ", err)
	}
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(group)) })
	if err := os.WriteFile(filepath.Join(group, limit), []byte("300M"), 0); err != nil {
		t.Skip("cannot limit a cgroup's memory: ", err)
	}
	return group
}

// It does not run beside other tests, whose runners may count the kill too.
func TestAnOutOfMemoryKillIsNamed(t *testing.T) {
	group := limitedGroup(t)
	u := newLoneUser(t, nil)
	port, token := u.serve("--listen", "127.0.0.1:0")
	u.running("sh", "-c", `echo $$ > $0/cgroup.procs && exec "$@"`, group, plainBuild).join("box", "127.0.0.1:"+port, token)
	assert.Contains(t, u.fails(shell("", "kill -9 $$")...), "on box: killed by SIGKILL")
	assert.Contains(t, u.fails("run", "--no-python", "python", "-c", "[bytearray(b'x') * (1 << 24) for _ in range(256)]"),
		"on box: out of memory: killed by SIGKILL")
	assert.Equal(t, client.FailureKindOom, u.job("python").Attempts[0].Failure.Kind)
}
