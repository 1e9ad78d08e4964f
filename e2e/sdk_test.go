//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

func TestThePythonSDKOnFourRanks(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(repository, "sdk/python/tests/test_*.py"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for part := range slices.Chunk(files, 3) { // each job is well within a wait's patience
		t.Run(filepath.Base(part[0]), func(t *testing.T) {
			u := newUser(t, nil)
			u.up("--agents", "2", "--slots", "2")
			r := u.start(append([]string{"run", "--prefix", "--grace", "2", "--nnodes", "2", "--nproc-per-node", "2",
				"-m", "pytest", "-q", "-x", "-p", "no:cacheprovider"}, part...)...).wait()
			require.Zero(t, r.code, r.stdout+r.stderr)
			assert.Regexp(t, `\[3\] \d+ passed`, r.stdout)
		})
	}
}

func TestRolesCallEachOthersFunctions(t *testing.T) {
	const common = "import numpy as np, rankyard as ry\nry.rpc.init_rpc(f'{ry.role()}{ry.rank()}', roles=['serve', 'ask'])\n"
	u := newUser(t, map[string]string{
		"job.yaml": "roles: {serve: {nodes: 2, command: python serve.py}, ask: {command: python ask.py}}",
		"serve.py": common + "ry.everyone().all_gather(np.array(ry.group().size))\nry.rpc.shutdown()",
		"ask.py": common + `
def only_here(greeting):
    return f"{greeting} from {ry.role()}/{ry.rank()}"
print(ry.everyone().all_gather(np.array(ry.group().size)).tolist(), ry.rpc.rpc_sync("serve1", only_here, ("hello",)))
ry.rpc.shutdown()
`})
	u.up("--agents", "2", "--slots", "2")
	assert.Equal(t, "[2, 2, 1] hello from serve/1\n", u.ok("run", "-f", "job.yaml"))
}

func TestAFunctionOfMainUsesTheCalleesGlobalsBesideALambda(t *testing.T) {
	u := newUser(t, map[string]string{"main.py": `
from rankyard import rpc
kept = []
def keep(make):
    kept.append(make())
rpc.init_rpc("me")
rpc.rpc_sync("me", keep, (lambda: 7,))
print(kept)
`})
	u.up()
	assert.Equal(t, "[7]\n", u.ok("run", "main.py"))
}

func TestWhoeverWaitsIsToldThatAPeerIsGone(t *testing.T) {
	u := newUser(t, map[string]string{"peers.py": `
import os, signal, sys, numpy as np, rankyard as ry
signal.signal(signal.SIGTERM, signal.SIG_IGN)
group, how = ry.group(), sys.argv[1]
ry.rpc.init_rpc(f"w{group.rank}")
if group.rank == 1:
    group.send(np.array([7]), 0)
    group.recv(np.array([0]), 0)
    if how == "runner":
        os.kill(os.getppid(), signal.SIGKILL)
    if how != "exit":
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit()
pending = ry.rpc.rpc_async("w1", signal.pause)
if how == "runner":
    print(group.recv(np.array([0]), 1))
group.send(np.array([0]), 1)
for call in (lambda: group.all_reduce(np.ones(10**6)), pending.wait, lambda: group.recv(np.ones(1), 1, tag=1)):
    try:
        call()
    except ry.PeerLost as error:
        print("default/1" in str(error) or "local-1" in str(error))
        last = error
if how != "runner":
    print(group.recv(np.array([0]), 1))
if how != "exit":
    raise last
`})
	u.up("--agents", "2")
	told := []string{"True", "True", "True", "[7]"}
	assert.Equal(t, told, sortedLines(u.ok("run", "--nnodes", "2", "peers.py", "exit")))
	for how, verdict := range map[string]string{"kill": "rank default/1 on local-1: killed by SIGKILL", "runner": "node local-1: the job's runner died"} {
		r := u.start("run", "--nnodes", "2", "--grace", "1h", "peers.py", how).wait()
		assert.Equal(t, told, sortedLines(r.stdout), r.stderr)
		assert.Contains(t, r.stderr, "First failure: "+verdict)
	}
}

func TestMetricsAreStoredByAttemptAndStep(t *testing.T) {
	u := newUser(t, map[string]string{"fit.py": `
import math, multiprocessing, signal, sys, rankyard as ry
def log_all(steps):
    for step in steps:
        ry.log(step, loss=1 / step)
def child():
    remaining = iter(range(3, 5000))
    log_all([2])
    signal.signal(signal.SIGALRM, lambda *_: log_all([step for _, step in zip([0], remaining)]))
    signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
    log_all(remaining)
    signal.setitimer(signal.ITIMER_REAL, 0)
ry.log(1, loss=math.nan, norm=-math.inf)
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
sys.exit(1 - ry.attempt())
`})
	cluster := u.up()
	u.ok("run", "--max-restarts", "1", "fit.py")
	api, err := client.Connect(cluster.URL, cluster.Token)
	require.NoError(t, err)
	id := u.job("fit").ID
	for attempt := range 2 {
		points, err := client.All[client.MetricPoint](func(cursor *string) (*http.Response, error) {
			return api.ListMetricPoints(t.Context(), id, &client.ListMetricPointsParams{Attempt: &attempt, Cursor: cursor, Limit: new(client.MaxPage)})
		})
		require.NoError(t, err)
		require.Len(t, points, 5000)
		var described []string
		for _, p := range points {
			described = append(described, fmt.Sprint(p.Name, " ", p.Step, " ", float64(p.Value)))
		}
		assert.Subset(t, described, []string{"loss 1 NaN", "norm 1 -Inf", "loss 2 0.5", "loss 4000 0.00025"})
	}
}

func TestAScriptRunsOutsideAnyJob(t *testing.T) {
	u := newUser(t, map[string]string{"alone.py": `
import os, numpy as np, rankyard as ry
from rankyard import _session, rpc
def double(x):
    return 2 * x
ry.log(1, loss=0.5)
rpc.init_rpc("me")
print(ry.rank(), ry.world_size(), ry.group().all_gather(np.ones(10**6)).shape, rpc.rpc_sync("me", double, (21,)))
print(_session._solo_runner.pid, file=open("pids", "w"), flush=True)
os.kill(os.getpid(), 9)
`}).with("PYTHONPATH="+filepath.Join(repository, "sdk/python"), "PYTHONUNBUFFERED=1", "RANKYARD_BIN="+raceBuild)
	assert.Equal(t, "0 1 (1, 1000000) 42\n", u.running("python").start("alone.py").wait().stdout)
	awaitDeath(t, u.awaitPIDs("pids", 1)...)
}

// The runner runs where /dev/shm takes a single page, far less than a container's 64 MB.
func TestSharedMemoryNeedsNoRoomInDevShm(t *testing.T) {
	u := newUser(t, map[string]string{"large.py": `
import numpy as np, rankyard as ry
shared = ry.empty(100 << 20, "uint8")
shared[:] = 1
print(ry.group().all_reduce(shared)[-1], ry.group().all_gather(shared).shape)
`}).with("PYTHONPATH="+filepath.Join(repository, "sdk/python"), "RANKYARD_BIN="+plainBuild)
	contained := u.running("unshare", "--user", "--map-root-user", "--mount", "sh", "-c")
	const shrink = "mount -t tmpfs -o size=4k none /dev/shm"
	if r := contained.start(shrink).wait(); r.code != 0 {
		t.Skip("no mount namespace can be made here: ", r.stderr)
	}
	assert.Equal(t, "1 (1, 104857600)\n", contained.ok(shrink+" && python large.py && ls /dev/shm"))
}
