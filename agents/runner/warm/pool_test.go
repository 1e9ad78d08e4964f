//go:build linux

package warm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCommandsThatStartCold(t *testing.T) {
	for command, wanted := range map[string]string{
		"/bin/sh train.py":        "",
		"python -c pass":          "",
		"python -":                "",
		"python -m":               "",
		"python -m json.tool":     "",
		"python absent.py":        "",
		"python -uI train.py":     "starting cold: python's option -I rules out a warm start",
		"python train$rank.py":    "starting cold: the ranks run different scripts",
		"wrapper/python train.py": "is a script, which may do something else for each rank",
	} {
		t.Run(command, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": "import pandas", "wrapper/python": "#!/bin/sh"})
			words := strings.Fields(command)
			if f.args = words[1:]; words[0] != "python" {
				f.python = filepath.Join(f.folder, words[0])
			}
			i, notice := f.warm()
			require.Nil(t, i)
			require.Contains(t, notice, wanted)
			require.Equal(t, wanted == "", notice == "", notice)
			require.Empty(t, f.pool.PIDs())
		})
	}
}

func TestEditedCodeIsReadAfreshByTheSameInterpreter(t *testing.T) {
	f := newFixture(t, tree{"train.py": "import pandas, model; print('old')", "model.py": ""})
	first := f.mustWarm()
	require.Equal(t, "old", f.outputs(first)[0])
	f.write(tree{"train.py": "import pandas, model; print('new')", "model.py": "import added", "added.py": "print('added')"})
	require.Same(t, first, f.mustWarm())
	require.Equal(t, "added\nnew", f.outputs(first)[0])
}

func TestAnInterpreterIsReplaced(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"a library edited":    func(f *fixture) { f.write(tree{pandas: fakeLibrary + "# newer"}) },
		"a package installed": func(f *fixture) { f.write(tree{"site-packages/extra.py": ""}) },
		"a library hidden":    func(f *fixture) { f.write(tree{"scipy.py": ""}) },
		"a write added":       func(f *fixture) { f.write(tree{"setup.py": "import os; os.environ['A'] = 'b'"}) },
		"a variable changed":  func(f *fixture) { f.env["OMP_NUM_THREADS"] = "2" },
		"killed":              func(f *fixture) { require.NoError(f, syscall.Kill(f.pool.PIDs()[0], syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": "import setup, pandas, scipy", "setup.py": ""})
			old := f.mustWarm()
			change(f)
			current := f.mustWarm()
			require.Equal(t, "killed", wait(t, old.pid))
			require.Equal(t, []int{current.pid}, f.pool.PIDs())
			f.outputs(current)
		})
	}
}

func TestLoadingGoesOnAfterACancelledAttempt(t *testing.T) {
	f := newFixture(t, tree{"train.py": "import pandas", pandas: "with open('gate') as gate: gate.read()"})
	gate := filepath.Join(f.folder, "gate")
	require.NoError(t, syscall.Mkfifo(gate, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	opened := make(chan *os.File, 1)
	go func() {
		writer, _ := os.OpenFile(gate, os.O_WRONLY, 0) // once the library has begun to load
		cancel()
		opened <- writer
	}()
	i, _ := f.pool.Warm(ctx, "train", f.launches())
	require.Nil(t, i)
	loading := f.pool.PIDs()
	require.NoError(t, (<-opened).Close())
	require.Equal(t, loading, []int{f.mustWarm().pid})
}

func TestAFailedForkRunsNoRank(t *testing.T) {
	for name, spoil := range map[string]func(*fixture, *Interpreter){
		"killed":        func(f *fixture, i *Interpreter) { require.NoError(f, syscall.Kill(i.pid, syscall.SIGKILL)) },
		"stopped":       func(f *fixture, i *Interpreter) { require.NoError(f, syscall.Kill(i.pid, syscall.SIGSTOP)) },
		"one rank dies": func(f *fixture, _ *Interpreter) { f.write(tree{"doom": ""}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": "import pandas; print('ran')", pandas: `import os
forks = []
os.register_at_fork(before=lambda: forks.append(1), after_in_child=lambda: len(forks) == 3 and os.path.exists("doom") and os._exit(1))`})
			i := f.mustWarm()
			spoil(f, i)
			f.pool.patience = time.Second
			writeEnd, text, err := capture()
			require.NoError(t, err)
			output := Output{int(writeEnd.Fd()), int(writeEnd.Fd())}
			_, err = i.Fork(f.launches(), []Output{output, output})
			require.Error(t, err)
			require.NoError(t, writeEnd.Close())
			require.Empty(t, text())
			require.Empty(t, f.pool.PIDs())
		})
	}
}

func TestAnIdleInterpreterLooksLikeNoRankAndEndsWithThePool(t *testing.T) {
	f := newFixture(t, tree{"train.py": "import pandas"})
	i := f.mustWarm()
	title, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", i.pid))
	require.NoError(t, err)
	require.Equal(t, "rankyard: warm interpreter\x00", string(title))
	f.pool.Close()
	wait(t, i.pid)
	again, _ := f.warm()
	require.Nil(t, again)
}
