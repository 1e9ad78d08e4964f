//go:build linux

package e2e

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

func testdata(name string) string { return filepath.Join(repository, "e2e/testdata", name) }

func TestTheDigitsExampleLearnsAndResumes(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", "--max-restarts", "1", filepath.Join(repository, "examples/digits/train.py"), "--crash-at", "103")
	assert.Equal(t, 1, strings.Count(output, "rank 0 epoch 2:"), output)
	assert.Contains(t, output, "rank 1 of 2 trains on 719 of 1437 images")
	match := regexp.MustCompile(`accuracy on 360 held-out images: ([\d.]+)%`).FindStringSubmatch(output)
	require.NotNil(t, match, output)
	accuracy, _ := strconv.ParseFloat(match[1], 64)
	assert.Greater(t, accuracy, 95.0)
}

func TestRanksSeeWhatTorchrunsWorkersSee(t *testing.T) {
	u := newUser(t, map[string]string{"pkg/show.py": `
import json, os, sys
seen = dict(os.environ, argv=str(sys.argv), path=str([entry for entry in sys.path if "/sdk/" not in entry]), cwd=os.getcwd(), unbuffered=str(sys.stdout.write_through))
json.dump(seen, open(f"seen{os.environ['RANK']}.json", "w"))
`}).with("MY_SETTING=kept")
	u.up("--slots", "2")
	seenBy := func(launch user, args ...string) (ranks [2]map[string]string) {
		launch.ok(append(args, "--standalone", "--local_addr=127.0.0.1", "--nproc_per_node=2", "--max-restarts=2", "-m", "pkg.show", "--id", "${local_rank}")...)
		for rank := range ranks {
			content, err := os.ReadFile(filepath.Join(u.folder, "seen"+strconv.Itoa(rank)+".json"))
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(content, &ranks[rank]))
		}
		return ranks
	}
	theirs, ours := seenBy(u.running("torchrun")), seenBy(u, "run")
	for rank := range theirs {
		for name, want := range theirs[rank] {
			switch name {
			case "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE":
				assert.NotEmpty(t, ours[rank][name], name)
			case "PATH":
				assert.True(t, strings.HasSuffix(ours[rank][name], want))
			default:
				if !strings.HasPrefix(name, "KMP_") && !strings.HasPrefix(name, "__KMP") { // left by torchrun's own OpenMP
					assert.Equal(t, want, ours[rank][name], name)
				}
			}
		}
	}
}

func TestEveryFlagOfTorchrunIsAccepted(t *testing.T) {
	u := newUser(t, nil)
	flags := strings.Fields(u.running("python").ok("-c", `
from torch.distributed.run import get_args_parser
for action in get_args_parser()._actions:
    print(*(flag + ("" if action.nargs == 0 else "=0") for flag in action.option_strings))`))
	require.Contains(t, flags, "--nproc_per_node=0")
	assert.Contains(t, u.ok(append([]string{"run"}, flags...)...), "Usage:")
}

func TestTheStoreAnswersAsPyTorchsOwn(t *testing.T) {
	for name, python := range map[string]string{"installed": "python", "oldest": os.Getenv("OLD_TORCH_PYTHON")} {
		t.Run(name, func(t *testing.T) {
			if python == "" {
				t.Skip("OLD_TORCH_PYTHON is not set; make test provides one where it has conda")
			}
			u := newUser(t, nil)
			u.up()
			theirs, ours, _ := strings.Cut(u.ok("run", "--python", python, testdata("store_transcript.py")), "\n")
			require.Contains(t, theirs, "timed out")
			assert.True(t, strings.HasPrefix(ours, theirs+"\n"), "PyTorch's: %s\nours: %s", theirs, ours)
		})
	}
}

func TestDDPRestartsAndTheFirstFailureIsShown(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	r := u.start("run", "--nnodes", "2", "--max-restarts", "1", testdata("ddp_fails_once.py")).wait()
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stdout, "rank 0 finished attempt 1")
	assert.Contains(t, r.stderr, "rankyard: attempt 0 failed: rank default/1 on local-1: ValueError: a bad batch")
	first := u.job("ddp_fails_once").Attempts[0]
	assert.Equal(t, client.RankStateFailed, first.Ranks[0].State, "the bystander should have exited first")
	assert.Regexp(t, `(?s)^Traceback .*ddp_fails_once.py", line \d+.*ValueError: a bad batch`, *first.Failure.Traceback)
}

func TestRank0CanHostTheStore(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	assert.Equal(t, 2, strings.Count(u.ok("run", "--nnodes", "2", "--store", "rank0", testdata("all_reduce.py")), "sum 3\n"))
}

func TestTheMasterPortIsTheOneAskedForIfThatIsFree(t *testing.T) {
	u := newUser(t, nil)
	u.up()
	var taken net.Listener
	for port := 29617; taken == nil; port++ { // below the ports that the kernel hands out
		taken, _ = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	}
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	assert.NotEqual(t, port+"\n", u.ok(shell("--master-port "+port, "echo $MASTER_PORT")...))
	require.NoError(t, taken.Close())
	assert.Equal(t, port+"\n", u.ok(shell("--master-port "+port, "echo $MASTER_PORT")...))
}

func TestTheStoreOutlivesRank0AndRefusesWhatItDoesNotUnderstand(t *testing.T) {
	u := newUser(t, map[string]string{"client.py": `
import os, socket, struct, sys, time
if os.environ["RANK"] == "1":
    while not os.path.exists("go"):
        time.sleep(0.02)
    store = socket.create_connection((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
    store.sendall(struct.pack("<BIBI", 0, 0x3C85F7CE, 13, 7))
    print("pong", *struct.unpack("<I", store.recv(4)))
    store.sendall(b"\x63")
    time.sleep(600)
`})
	u.up("--agents", "2")
	run := u.start("run", "--nnodes", "2", "--max-restarts", "3", "client.py")
	run.awaitOutput("(client)")
	u.awaitJob("client", "rank 0 to finish", func(j client.Job) bool {
		return len(j.Attempts) > 0 && j.Attempts[0].Ranks[0].State == client.RankStateSucceeded
	})
	u.signal("go")
	r := run.wait()
	assert.Equal(t, result{1, "pong 7\n", r.stderr}, r)
	assert.Contains(t, r.stderr, "request type 99 is unknown; run with --store rank0")
	assert.Len(t, u.job("client").Attempts, 1)
}

func TestTheErrorFileIsRead(t *testing.T) {
	u := newUser(t, map[string]string{"quiet.py": `
import os
from torch.distributed.elastic.multiprocessing.errors import record
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
@record
def main():
    raise KeyError("only in the file")
main()
`})
	u.up()
	assert.Regexp(t, `(?s)First failure: rank default/0 on local-0: KeyError: 'only in the file'.*quiet.py", line 7, in main`, u.fails("run", "quiet.py"))
}
