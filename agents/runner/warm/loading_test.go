//go:build linux

package warm

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatIsPreloaded(t *testing.T) {
	const readsMode = fakeLibrary + "mode = os.getenv('MODE')\n"
	for name, c := range map[string]struct {
		script    string
		files     tree
		preloaded string
		notice    string
	}{
		"nothing heavy":     {script: "import json, os; os.environ.update(dict(A='b'))"},
		"only for types":    {script: "from typing import TYPE_CHECKING\nif TYPE_CHECKING: import pandas"},
		"the user's own":    {script: "import pandas", files: tree{"pandas.py": fakeLibrary}},
		"an unused import":  {script: "def plot(): import pandas"},
		"in a function":     {script: "def main(): import pandas\nif __name__ == '__main__': main()", preloaded: "pandas"},
		"a missing part":    {script: "try: import pandas.future\nexcept ImportError: import pandas", preloaded: "pandas"},
		"through a package": {script: "from app.nets import mlp", preloaded: "pandas scipy", files: tree{"app/nets/mlp.py": "from .. import data; import scipy", "app/data.py": "import pandas"}},
		"a lazy name": {script: "from pandas import Model", preloaded: "pandas scipy", files: tree{
			pandas: fakeLibrary + "def __getattr__(name):\n    if name != 'Model': raise AttributeError\n    import scipy",
		}},

		"literal writes": {
			script:    "from os import environ as e\ne['MODE'] = 'a'; e.setdefault('MODE', 'b'); e.update(OMP_NUM_THREADS='3')\nimport pandas; assert pandas.mode == 'a'",
			files:     tree{pandas: readsMode},
			preloaded: "pandas",
		},
		"reads":                {script: "import os; os.environ.get('A'), 'A' in os.environ, dict(os.environ), os.environ['RANK']\nimport pandas", preloaded: "pandas"},
		"a write nobody reads": {script: "import os; os.environ['MODE'] = str(1)\nimport pandas", preloaded: "pandas"},
		"a computed value": {
			script: "import os, scipy; os.environ['MODE'] = str(1)\nimport pandas", files: tree{pandas: readsMode},
			preloaded: "scipy", notice: "starting partly warm: pandas is not preloaded: it reads MODE, which the script sets",
		},
		"a write in a branch": {script: "import os\nif os.getpid(): os.environ['MODE'] = 'a'\nimport pandas", files: tree{pandas: readsMode}, notice: "it reads MODE"},
		"a write after a call": {
			script: "import os\ndef load(): import pandas\nload()\nos.environ['MODE'] = 'a'", files: tree{pandas: readsMode}, notice: "it reads MODE",
		},
		"a write in a function": {
			script: "from setup import limit; limit()\nimport pandas", files: tree{"setup.py": "import os\ndef limit(): os.environ['OMP_NUM_THREADS'] = '1'"},
			notice: "starting cold: pandas is not preloaded: it may read OMP_NUM_THREADS, which the script sets",
		},
		"a computed name": {script: "import os, scipy\nos.environ['A' + 'B'] = ''\nimport pandas", preloaded: "scipy", notice: "train.py:2 changes the environment first"},
		"an alias":        {script: "import os; env = os.environ\nimport pandas", notice: "train.py:1 changes the environment first"},
		"dotenv":          {script: "import dotenv; dotenv.load_dotenv()\nimport pandas", files: tree{"site-packages/dotenv.py": "load_dotenv = int"}, notice: "calls load_dotenv() first"},
		"a package's write": {
			script: "import tuner, pandas", files: tree{"site-packages/tuner.py": "import os; os.environ.setdefault('MODE', 'a')", pandas: readsMode}, notice: "it reads MODE",
		},
		"a patching first": {script: "import unsloth, pandas", files: tree{"site-packages/unsloth.py": ""}, notice: "imports unsloth first"},
		"path prepended":   {script: "import sys; sys.path.insert(0, 'x')\nimport pandas", notice: "changes sys.path first"},
		"path appended":    {script: "import sys; sys.path.append('x')\nimport pandas, hidden, scipy", files: tree{"x/hidden.py": ""}, preloaded: "pandas", notice: "imports hidden from"},
		"a hidden module":  {script: "import pandas", files: tree{pandas: "import colorsys", "colorsys.py": ""}, notice: "colorsys.py hides a module that it imports"},

		"reads the rank":    {script: "import pandas, scipy", files: tree{pandas: fakeLibrary + "os.getenv('RANK')"}, preloaded: "scipy", notice: "it reads RANK, which differs"},
		"picks out its own": {script: "import pandas", files: tree{pandas: fakeLibrary + "dict(os.environ), list(os.environ.items())"}, preloaded: "pandas"},
		"reads the attempt": {script: "import pandas", files: tree{pandas: fakeLibrary + "'RANKYARD_ATTEMPT' in os.environ"}, notice: "it reads RANKYARD_ATTEMPT"},
		"sets for the next": {script: "import pandas, scipy", files: tree{pandas: fakeLibrary + "os.environ['MODE'] = os.getenv('RANK')", scipy: readsMode}, notice: "it reads RANK"},
		"a thread": {
			script: "import scipy, pandas", files: tree{pandas: "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"},
			preloaded: "scipy", notice: "it starts a thread",
		},
		"a socket":  {script: "import pandas", files: tree{pandas: "import socket; s = socket.socketpair()"}, notice: "it keeps a socket open"},
		"a file":    {script: "import pandas", files: tree{pandas: "f = open(__file__)"}, notice: "__init__.py open"},
		"a process": {script: "import pandas", files: tree{pandas: "import subprocess as s; p = s.Popen('cat', stdin=s.PIPE)"}, notice: "it starts a process"},
		"an error":  {script: "try: import pandas\nexcept ImportError: pass", files: tree{pandas: "import absent"}, notice: "it raises ModuleNotFoundError"},
		"a crash":   {script: "import sys\nif not sys.argv: import pandas", files: tree{pandas: "import os; os._exit(3)"}, notice: "it ends the interpreter"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.files)
			f.write(tree{"train.py": c.script + printPreloaded})
			i, notice := f.warm()
			require.Contains(t, notice, c.notice)
			require.Equal(t, c.notice == "", notice == "", notice)
			require.Equal(t, c.preloaded == "", i == nil)
			require.Equal(t, []string{c.preloaded, c.preloaded}, f.outputs(i))

			again, notice := f.warm()
			require.True(t, i == again)
			require.Empty(t, notice)
		})
	}
}

func TestAnImportThatHangsIsLeftToTheRanks(t *testing.T) {
	f := newFixture(t, tree{"train.py": "import pandas", pandas: "import signal; signal.pause()"})
	f.pool.loadPatience = 3 * time.Second
	i, notice := f.warm()
	require.Nil(t, i)
	require.Equal(t, "starting cold: pandas is not preloaded: it did not load within 3s", notice)
}

func TestCUDAMayBeLoadedButNotInitialized(t *testing.T) {
	f := newFixture(t, tree{"train.py": "import scipy, pandas" + printPreloaded, pandas: fakeLibrary + "import scipy; scipy.driver.cuInit(0)"})
	driver := filepath.Join(f.folder, "libcuda.so.1")
	compile := exec.Command("cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", driver, "-xc", "-")
	if compile.Err != nil {
		t.Skip("there is no C compiler for the stand-in driver")
	}
	compile.Stdin = strings.NewReader("static int status = 3; int cuInit(int f) { return status = 0; } int cuDeviceGetCount(int *n) { return status; }")
	require.NoError(t, compile.Run())
	f.write(tree{scipy: fakeLibrary + "import ctypes; driver = ctypes.CDLL('" + driver + "')"})
	i, notice := f.warm()
	require.Equal(t, "starting partly warm: pandas is not preloaded: it initializes CUDA", notice)
	require.Equal(t, "scipy", f.outputs(i)[0])
}

func TestVariablesThatDifferBetweenRanks(t *testing.T) {
	for variable, wanted := range map[string]string{
		"CUDA_VISIBLE_DEVICES": "",
		"OMP_PLACES":           "starting cold: pandas is not preloaded: it may read OMP_PLACES, which differs between ranks or attempts",
	} {
		t.Run(variable, func(t *testing.T) {
			f := newFixture(t, tree{"train.py": "import pandas"})
			launches := f.launches()
			launches[1].Env[variable] = "1"
			_, notice := f.pool.Warm(t.Context(), "train", launches)
			require.Equal(t, wanted, notice)
		})
	}
}

func TestWhatPyTorchImportsLazily(t *testing.T) {
	torch := tree{
		"site-packages/torch/__init__.py": "import random as default_generator",
		"site-packages/torch/_dynamo.py":  "import os; os.environ['CACHE'] = 'a'",
		"site-packages/dotenv.py":         "load_dotenv = int",
	}
	for script, wanted := range map[string][2]string{
		"import torch": {"True None", ""},
		"import torch, dotenv; dotenv.load_dotenv()": {"False None", "starting partly warm: torch._dynamo is not preloaded: train.py:1 calls load_dotenv() first"},
	} {
		t.Run(script, func(t *testing.T) {
			f := newFixture(t, torch)
			f.write(tree{"train.py": script + "\nimport os, sys; print('torch._dynamo' in sys.modules, os.getenv('CACHE'))"})
			i, notice := f.warm()
			require.Equal(t, wanted, [2]string{f.outputs(i)[0], notice})
		})
	}
}
