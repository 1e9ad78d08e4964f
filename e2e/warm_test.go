//go:build linux

package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// A stand-in for a heavy library, which adds to the file loads the id of each process that loads it.
const countedLibrary = `import os
with open("loads", "a") as loads: print(os.getpid(), file=loads)
`

func withLibrary(t *testing.T, library, script string) user {
	u := newUser(t, map[string]string{"site-packages/pandas.py": library, "train.py": script})
	u = u.with("PYTHONPATH=" + u.folder + "/site-packages")
	u.up("--agents", "1", "--slots", "2")
	return u
}

func TestRestartsForkFromOneInterpreterThatEndsWithTheJob(t *testing.T) {
	u := withLibrary(t, countedLibrary, `import os, signal, pandas
with open("pids", "a") as pids: print(os.getpid(), file=pids)
signal.pause()`)
	u.ok("run", "--detach", "--name", "j", "--nproc-per-node", "2", "--max-restarts", "1", "train.py")
	pids := u.awaitPIDs("pids", 2)
	u.write(map[string]string{"train.py": `import os, pandas; print("edited", os.environ["RANK"], os.environ["RANKYARD_ATTEMPT"])`})
	require.NoError(t, syscall.Kill(pids[0], syscall.SIGKILL))
	u.ok("wait", "j")
	assert.Equal(t, "edited 1 1\n", u.ok("logs", "j", "--rank", "1", "--attempt", "1"))
	interpreters := u.awaitPIDs("loads", 1)
	require.Len(t, interpreters, 1)
	testkit.Await(t, "the interpreter's end", func() bool { return !alive(interpreters[0]) })
}

func TestColdRanksLoadTheirOwnLibraries(t *testing.T) {
	u := withLibrary(t, countedLibrary, "import pandas")
	u.ok("run", "--cold", "--nproc-per-node", "2", "train.py")
	assert.Len(t, u.awaitPIDs("loads", 1), 2)
}

func TestALibraryThatReadsTheRankIsLeftToTheRanks(t *testing.T) {
	u := withLibrary(t, `import os; rank = os.environ["RANK"]`, `import pandas; print("rank", pandas.rank)`)
	r := u.start("run", "--nproc-per-node", "2", "train.py").wait()
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stdout, "rank 1")
	assert.Contains(t, r.stdout+r.stderr, "starting cold: pandas is not preloaded: it reads RANK")
}

func TestTheSDKIsLoadedBeforeTheFork(t *testing.T) {
	u := newUser(t, map[string]string{"train.py": `import sys
print("rankyard" in sys.modules)
import torch, rankyard
print(rankyard.rank())`})
	u.up("--slots", "2")
	output := u.ok("run", "--nproc-per-node", "2", "train.py")
	assert.Equal(t, []string{"0", "1", "True", "True"}, sortedLines(output))
}
