//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Rank 0 gives all of a step's ids, so that the gradients are the same in any world.
func TestAnEmbeddingAndItsAdamResumeOnOtherNodesToTheBit(t *testing.T) {
	u := newUser(t, map[string]string{"train.py": `
import hashlib, sys, torch, rankyard as ry
words = ry.DistEmbedding(101, 8, "words", init_func=lambda shape, dtype: torch.randn(shape, dtype=dtype))
adam = ry.SparseAdam([words], lr=0.1)
checkpoints = ry.Checkpoints({"words": words, "adam": adam}, "run", every=3, read_only=sys.argv[1] == "resume")
start = checkpoints.resume()
for step in range(start + 1, 6):
    if ry.rank() == 0:
        words(torch.randint(101, (60,), generator=torch.Generator().manual_seed(step))).square().sum().backward()
    adam.step()
    checkpoints.step(step)
if ry.rank() == 0:
    tables = [table[:] for table in (words.weight, *adam.state[0].values())]
    print(start, int(tables[-1].max()), hashlib.sha256(b"".join(table.numpy().tobytes() for table in tables)).hexdigest())
ry.group().barrier()
`})
	u.up("--agents", "4")
	whole := u.ok("run", "--nnodes", "2", "train.py", "save")
	require.Regexp(t, `^0 [45] \w{64}\n$`, whole)
	resume := func(nodes string) func(user) {
		return func(u user) {
			assert.Equal(u.t, "3"+strings.TrimPrefix(whole, "0"), u.ok("run", "--nnodes", nodes, "train.py", "resume"))
		}
	}
	u.sideBySide(map[string]func(user){"on three nodes": resume("3"), "on one": resume("1")})
}

func TestTensorsOfNumPyRanks(t *testing.T) {
	u := newUser(t, map[string]string{"spawned.py": spawnedTensorScript, "load.py": loadTensorScript, "killed.py": killedTensorScript})
	u.up("--agents", "2", "--slots", "3")
	u.sideBySide(map[string]func(user){"spawned": readTensorInASpawnedChild, "files": loadTensorFromSomeNodes, "killed": loseTensorRowsWithARunner})
}

const spawnedTensorScript = `
import multiprocessing, numpy as np, rankyard as ry
def read(table):
    print(table[[5, 0, 5]].tolist(), flush=True)
    table.close()
if __name__ == "__main__":
    table = ry.DistTensor(6, np.int64)
    table[table.local_rows.start : table.local_rows.stop] = ry.rank() + 1
    ry.group().barrier()
    child = multiprocessing.get_context("spawn").Process(target=read, args=(table,))
    child.start()
    child.join()
    ry.group().barrier()
    print(child.exitcode, table[:].sum())  # the children's handles held nothing
`

func readTensorInASpawnedChild(u user) {
	assert.Equal(u.t, []string{"0 9", "0 9", "[2, 1, 2]", "[2, 1, 2]"}, sortedLines(u.ok("run", "--nnodes", "2", "spawned.py")))
}

const loadTensorScript = `
import os, numpy as np, rankyard as ry
rows, table = np.arange(21, dtype=np.float32).reshape(7, 3), ry.DistTensor((7, 3), np.float32)
if ry.rank() == 1:
    np.save("one.npy", rows)
np.save("both.npy", rows + 100 + ry.rank())
table.load("one.npy")
print("loaded", os.path.exists("one.npy"), (table[:] == rows).all())
try:
    table.load("both.npy")
except ry.Mismatch as error:
    print("refused", "both.npy is not the same file" in str(error), (table[:] == rows).all())
`

// A shipped job has a working folder on each node.
func loadTensorFromSomeNodes(u user) {
	assert.Equal(u.t, []string{"loaded False True", "loaded True True", "refused True True", "refused True True"},
		sortedLines(u.ok("run", "--ship", "--nnodes", "2", "load.py")))
}

const killedTensorScript = `
import os, signal, numpy as np, rankyard as ry
signal.signal(signal.SIGTERM, signal.SIG_IGN)
group, table = ry.group(), ry.DistTensor(4, np.int64, init_func=np.ones)
if group.rank == 1:
    group.recv(np.array([0]), 0)
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)
group.send(np.array([0]), 1)
def read_until_lost():
    while True:
        assert table[:].tolist() == [1, 1, 1, 1]
for call in (read_until_lost, lambda: table[[0, 3]], lambda: table.add([3], 1), lambda: ry.DistTensor(4, np.int64)):
    try:
        call()
    except ry.PeerLost:
        print("lost")
print(table[:2].tolist())
`

func loseTensorRowsWithARunner(u user) {
	r := u.start("run", "--nnodes", "2", "--grace", "1h", "killed.py").wait()
	assert.Equal(u.t, "lost\nlost\nlost\nlost\n[1, 1]\n", r.stdout, r.stderr)
	assert.Contains(u.t, r.stderr, "the job's runner died")
}
