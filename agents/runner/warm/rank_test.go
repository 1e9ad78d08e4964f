//go:build linux

package warm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func testdata(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(content)
}

func TestARankCannotTell(t *testing.T) {
	probe := testdata(t, "probe.py")
	for name, args := range map[string][]string{
		"script":  {"train.py", "--rank=$rank", "", "\xff é"},
		"options": {"-uB", "-X", "utf8", "-Wonce", "-O", "app/probe.py"},
		"module":  {"-m", "app.probe", "$rank"},
		"package": {"-umapp", "$rank"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": probe, "app/__init__.py": "", "app/probe.py": probe, "app/__main__.py": probe})
			f.args, f.env["ODD"] = args, "a=\xff\n"
			for range 2 {
				require.Equal(t, "exit 0", f.compare()[0].Status)
			}
		})
	}
}

func TestARankEndsAsItWouldCold(t *testing.T) {
	for name, c := range map[string]struct{ script, status string }{
		"exit code":    {"raise SystemExit(7)", "exit 7"},
		"exit message": {"raise SystemExit('no data')", "exit 1"},
		"exception":    {"def step(): 1 / 0\nstep()", "exit 1"},
		"interrupt":    {"import signal; signal.raise_signal(signal.SIGINT)", "interrupt"},
		"terminated":   {"import signal; signal.raise_signal(signal.SIGTERM)", "terminated"},
		"syntax error": {"import broken", "exit 1"},
		"warnings":     {"import warnings; warnings.warn('old', stacklevel=2); '\\d'; 1 is 1", "exit 0"},
		"excepthook":   {"import sys; sys.excepthook = lambda *e: print(e[2].tb_frame.f_code.co_filename); 1 / 0", "exit 1"},
		"atexit":       {"import atexit; atexit.register(print, 'bye')", "exit 0"},
		"thread":       {"import threading as t; t.Thread(target=lambda: (t.main_thread().join(), print('late'))).start()", "exit 0"},
		"unclosed":     {"import os\nout = open(os.dup(1), 'w')\nout.write('kept')\ndef cycle(): pass", "exit 0"},
		"multiprocessing": {`import multiprocessing as mp
def work(method): print(method, __name__, flush=True)
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        child = mp.get_context(method).Process(target=work, args=[method])
        child.start(), child.join()`, "exit 0"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": "import pandas\n" + c.script, "broken.py": "def (", pandas: "import multiprocessing, threading, warnings"})
			require.Equal(t, c.status, f.compare()[0].Status)
		})
	}
}

func TestWhatALibraryDoesWhileLoadingReachesTheRanks(t *testing.T) {
	f := newFixture(t, tree{
		pandas: `import atexit, os, sys
print("hello", os.environ["EARLY"], flush=True), print("beware", file=sys.stderr), atexit.register(print, "bye")
os.environ["LOADED"] = "yes"`,
		"train.py": "import os\nbefore = os.getenv('EARLY')\nos.environ['EARLY'] = 'set'\nimport pandas\nprint(before, os.environ['LOADED'])",
	})
	require.Equal(t, result{"hello set\nNone yes\nbye\n", "beware\n", "exit 0"}, f.compare()[1])
}

func TestTheUsersOwnModulesWin(t *testing.T) {
	f := newFixture(t, tree{
		"train.py": "import pandas, json, ast, sitecustomize", "json.py": "print('json')",
		"site-packages/ast.py": "print('ast')", "site-packages/sitecustomize.py": "print('site')",
	})
	require.Equal(t, "site\njson\nast\n", f.compare()[0].Stdout)
}

func TestLightningLearnsEachRank(t *testing.T) {
	f := newFixture(t, tree{
		"site-packages/lightning_fabric/__init__.py": "from .utilities.rank_zero import rank_zero_only",
		"site-packages/lightning_fabric/utilities/rank_zero.py": `import os
def _get_rank(): return int(os.environ.get("RANK"))
def rank_zero_only(): pass
rank_zero_only.rank = _get_rank()`,
		"train.py": "import lightning_fabric; print(lightning_fabric.rank_zero_only.rank)",
	})
	require.Equal(t, []string{"0", "1"}, f.outputs(f.mustWarm()))
}

func TestPyTorchRanksTrainWithSeedsOfTheirOwn(t *testing.T) {
	f := newFixture(t, tree{"train.py": testdata(t, "ddp.py")}, "torch", "numpy")
	f.env["GLOO_SOCKET_IFNAME"] = "lo"
	var draws []string
	for range 2 {
		draws = append(draws, strings.Fields(strings.Join(f.outputs(f.mustWarm()), " "))...)
	}
	slices.Sort(draws)
	require.Len(t, slices.Compact(draws), 2*2*6)
}
