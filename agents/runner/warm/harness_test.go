//go:build linux

package warm

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestMain(m *testing.M) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type tree = map[string]string

// Stand-ins for heavy libraries, which know the process that loaded them.
const (
	pandas      = "site-packages/pandas/__init__.py"
	scipy       = "site-packages/scipy/__init__.py"
	fakeLibrary = "import os\nloaded_by = os.getpid()\n"
	// A script's last line, which prints the stand-ins that were loaded before the fork.
	printPreloaded = "\nimport os, sys; print(*[n for n in ('pandas', 'scipy') if getattr(sys.modules.get(n), 'loaded_by', os.getpid()) != os.getpid()])\n"
)

// fixture is a role with two ranks.
type fixture struct {
	*testing.T
	pool    *Pool
	folder  string
	python  string
	args    []string
	env     map[string]string
	ranks   int
	attempt int
}

func newFixture(t *testing.T, files tree, modules ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t, pool: NewPool(t.TempDir()), folder: t.TempDir(), args: []string{"train.py"}, ranks: 2}
	if f.python = os.Getenv("WARM_PYTHON"); f.python == "" {
		var err error
		f.python, err = exec.LookPath(testkit.Python(t, modules...))
		require.NoError(t, err)
	}
	f.env = map[string]string{"PATH": os.Getenv("PATH"), "PYTHONPATH": filepath.Join(f.folder, "site-packages")}
	if len(modules) == 0 {
		f.write(tree{pandas: fakeLibrary, scipy: fakeLibrary})
	}
	f.write(files)
	t.Cleanup(f.pool.Close)
	return f
}

func (f *fixture) write(files tree) { testkit.WriteFiles(f, f.folder, files) }

func (f *fixture) launches() (launches []Launch) {
	for rank := range f.ranks {
		launch := Launch{Path: f.python, Args: []string{f.python}, Dir: f.folder, Env: maps.Clone(f.env)}
		launch.Env["RANK"], launch.Env["RANKYARD_ATTEMPT"] = strconv.Itoa(rank), strconv.Itoa(f.attempt)
		for _, arg := range f.args {
			launch.Args = append(launch.Args, strings.ReplaceAll(arg, "$rank", strconv.Itoa(rank*100)))
		}
		launches = append(launches, launch)
	}
	return launches
}

// warm begins the next attempt.
func (f *fixture) warm() (*Interpreter, string) {
	f.attempt++
	return f.pool.Warm(f.Context(), "train", f.launches())
}

func (f *fixture) mustWarm() *Interpreter {
	i, notice := f.warm()
	require.Empty(f, notice)
	require.NotNil(f, i)
	return i
}

type result struct{ Stdout, Stderr, Status string }

// run runs the ranks to their end: forked from the interpreter, or cold if it is nil.
func (f *fixture) run(i *Interpreter) (results []result) {
	launches := f.launches()
	var outputs []Output
	var writeEnds []*os.File
	var texts []func() []byte
	for range 2 * len(launches) {
		writeEnd, text, err := capture()
		require.NoError(f, err)
		writeEnds, texts = append(writeEnds, writeEnd), append(texts, text)
	}
	for pair := range slices.Chunk(writeEnds, 2) {
		outputs = append(outputs, Output{int(pair[0].Fd()), int(pair[1].Fd())})
	}
	start := startCold
	if i != nil {
		start = i.Fork
	}
	pids, err := start(launches, outputs)
	require.NoError(f, err)
	for _, writeEnd := range writeEnds {
		require.NoError(f, writeEnd.Close())
	}
	for rank, pid := range pids {
		status := wait(f, pid)
		results = append(results, result{string(texts[2*rank]()), string(texts[2*rank+1]()), status})
	}
	return results
}

// outputs runs ranks that have to succeed.
func (f *fixture) outputs(i *Interpreter) (texts []string) {
	for _, r := range f.run(i) {
		require.Equal(f, "exit 0", r.Status, r.Stderr)
		texts = append(texts, strings.TrimSpace(r.Stdout))
	}
	return texts
}

// compare requires that ranks end the same warm as cold.
func (f *fixture) compare() []result {
	warm := f.run(f.mustWarm())
	require.Equal(f, f.run(nil), warm)
	return warm
}

func startCold(launches []Launch, outputs []Output) (pids []int, err error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	for rank, launch := range launches {
		pid, err := syscall.ForkExec(launch.Path, launch.Args, &syscall.ProcAttr{
			Dir: launch.Dir, Env: environ.Pairs(launch.Env), Sys: &syscall.SysProcAttr{Setsid: true},
			Files: []uintptr{nothing.Fd(), uintptr(outputs[rank].Stdout), uintptr(outputs[rank].Stderr)},
		})
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

func wait(t testing.TB, pid int) string {
	var status syscall.WaitStatus
	testkit.Await(t, "a child's end", func() bool {
		ended, err := syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
		require.NoError(t, err)
		return ended == pid
	})
	if status.Signaled() {
		return status.Signal().String()
	}
	return fmt.Sprint("exit ", status.ExitStatus())
}
