//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
)

func numbersBetween(from, to int) string {
	var text strings.Builder
	for number := from; number < to; number++ {
		fmt.Fprintln(&text, number)
	}
	return text.String()
}

func TestADatasetResumesOnAnotherNumberOfRanks(t *testing.T) {
	s3 := storagetest.StartS3(t)
	require.NoError(t, s3.Open(t, "corpus").Put(t.Context(), "b.txt", storage.Bytes(numbersBetween(300, 503))))
	u := newUser(t, map[string]string{"a.txt": numbersBetween(0, 300), "read.py": `
import sys, rankyard as ry
data = ry.Dataset(["a.txt", sys.argv[1]], batch_size=7, seed=5)
checkpoints = ry.Checkpoints({"data": data}, sys.argv[2])
step, last = checkpoints.resume(), int(sys.argv[3])
while data.epoch < 2:
    start = data.position
    for batch in data:
        for i, record in enumerate(batch):
            print(f"{data.epoch} {start + i * ry.world_size() + ry.rank():03} {record.decode()}")
        start, step = data.position, step + 1
        if step == last:
            checkpoints.save(step)
            sys.exit()
`})
	for name, value := range s3.Variables() {
		u = u.with(name + "=" + value)
	}
	u.up("--agents", "3", "--slots", "2")
	read := func(nodes, ranks, folder, last string) string {
		return u.ok("run", "--nnodes", nodes, "--nproc-per-node", ranks, "read.py", "s3://"+s3.Bucket+"/corpus/*.txt", folder, last)
	}
	unbroken := sortedLines(read("1", "1", "unbroken", "0"))
	require.Len(t, unbroken, 2*503)
	assert.Equal(t, unbroken, sortedLines(read("3", "1", "resized", "10")+read("2", "2", "resized", "25")+read("1", "2", "resized", "0")))
}

func TestADatasetsFilesNeedBeOnOnlyOneNode(t *testing.T) {
	u := newUser(t, map[string]string{"read.py": `
import pathlib, rankyard as ry
rank = ry.rank()
pathlib.Path(f"only-{rank}.txt").write_text(f"{rank}a\n{rank}b\n" * (rank < 2))
pathlib.Path("both.txt").write_text("c\n")
print(*(record.decode() for batch in ry.Dataset(["only-*.txt", "both.txt"], 1) for record in batch), sep="\n")
pathlib.Path("both.txt").write_text(f"{rank}\n")
try:
    ry.Dataset("both.txt", 1)
except ry.Error as error:
    print("both.txt" in str(error))
`})
	u.up("--agents", "3")
	assert.Equal(t, []string{"0a", "0b", "1a", "1b", "True", "True", "True", "c"}, sortedLines(u.ok("run", "--ship", "--nnodes", "3", "read.py")))
}

func TestAKillInMidExchangeFailsAllAndLeavesNothing(t *testing.T) {
	u := newUser(t, map[string]string{"spill/.keep": "", "killed.py": `
import os, pathlib, signal, sys, time, rankyard as ry
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def spilling():
    files = pathlib.Path(f"/proc/{os.getppid()}/fd")
    try:
        return any("/spill/" in os.readlink(file) for file in files.iterdir())
    except FileNotFoundError:  # one was closed meanwhile
        return spilling()
pending = ry.shuffle([b"x" * 1000] * 50_000, async_op=True, background_bytes_per_s=2e6, memory_bytes=1, spill_dir="spill")
while not spilling():
    time.sleep(0.01)
ry.group().barrier()
if ry.rank() == 2:
    os.kill(os.getppid() if sys.argv[1] == "runner" else os.getpid(), signal.SIGKILL)
    signal.pause()
while not pending.done():
    time.sleep(0.01)
try:
    pending.wait()
except ry.PeerLost as error:
    while spilling():
        time.sleep(0.01)
    print("default/2" in str(error) or "local-2" in str(error))
`})
	u.up("--agents", "3")
	for _, victim := range []string{"rank", "runner"} {
		r := u.start("run", "--nnodes", "3", "--grace", "1h", "killed.py", victim).wait()
		assert.Equal(t, "True\nTrue\n", r.stdout, r.stderr)
		left, _ := os.ReadDir(filepath.Join(u.folder, "spill"))
		assert.Len(t, left, 1)
	}
}

func TestAFullDiskFailsAShuffleAndNoMore(t *testing.T) {
	u := newUser(t, map[string]string{"small/.keep": "", "full.py": `
import rankyard as ry
for count in (5000, 500):
    try:
        print(len(ry.shuffle([b"x" * 1000] * count, memory_bytes=1, spill_dir="small")))
    except ry.Error as error:
        print(error)
`}).with("PYTHONPATH="+filepath.Join(repository, "sdk/python"), "RANKYARD_BIN="+plainBuild)
	contained := u.running("unshare", "--user", "--map-root-user", "--mount", "sh", "-c")
	const shrink = "mount -t tmpfs -o size=2m none small"
	if r := contained.start(shrink).wait(); r.code != 0 {
		t.Skip("no mount namespace can be made here: ", r.stderr)
	}
	full := "this machine: the disk of " + filepath.Join(u.folder, "small") + " is full; give the shuffle more memory, or another folder to spill to"
	assert.Equal(t, []string{full, "500"}, strings.Split(strings.TrimSpace(contained.ok(shrink+" && python full.py")), "\n"))
}
