//go:build linux

package pystack

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

const scenes = "testdata/scenes.py"

// child is a process that ends with the test, along with its descendants.
type child struct {
	*Reader
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Reader
}

func start(t testing.TB, program string, arguments ...string) child {
	command := exec.Command(program, arguments...)
	command.Env = append(os.Environ(), "GLOO_SOCKET_IFNAME=lo", "PYTHONWARNINGS=ignore")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	return child{NewReader(command.Process.Pid), command, input, bufio.NewReader(output)}
}

func (c child) line(t testing.TB) string {
	line, err := c.output.ReadString('\n')
	require.NoError(t, err)
	return line[:len(line)-1]
}

func (c child) proceed(t *testing.T) {
	_, err := io.WriteString(c.input, "\n")
	require.NoError(t, err)
}

// announced returns the child's id, and the threads that a Reader should find.
func (c child) announced(t testing.TB) (int, []job.Thread) {
	var told struct {
		PID     int
		Threads []job.Thread
	}
	require.NoError(t, json.Unmarshal([]byte(c.line(t)), &told))
	for i, thread := range told.Threads {
		frames := slices.DeleteFunc(thread.Frames, func(f job.Frame) bool { return f.File == "<rankyard>" })
		told.Threads[i].Frames = frames[max(len(frames)-maxFrames, 0):]
	}
	return told.PID, told.Threads
}

// settled waits until the main thread has returned from announcing its stack.
func settled(t testing.TB, r *Reader, want []job.Thread) job.Stack {
	at := want[0].Frames[len(want[0].Frames)-1]
	testkit.Await(t, "the scene", func() bool {
		g, _ := r.Glance()
		return g.At.Function == at.Function
	})
	return r.Stack()
}

// eachPython runs a test on the project's Pythons, the system's, and those listed in RANKYARD_TEST_PYTHONS.
func eachPython(t *testing.T, test func(t *testing.T, python string)) {
	others := append(filepath.SplitList(os.Getenv("RANKYARD_TEST_PYTHONS")), "../../.tools/old-torch/bin/python", "/usr/bin/python3")
	for _, python := range append(others, testkit.Python(t)) {
		const supported = "import sys; assert (3, 10) <= sys.version_info < (3, 15); print(end=sys.version.split()[0])"
		if version, err := exec.Command(python, "-c", supported).Output(); err == nil {
			t.Run(string(version), func(t *testing.T) { test(t, python) })
		}
	}
}

func TestStacksAreThoseThatPythonSees(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		for _, scene := range []string{
			"sleeping", "running", "holding_the_gil", "threads", "generators",
			"recursion", "constructor", "names", "launcher", "forked",
		} {
			t.Run(scene, func(t *testing.T) {
				pid, want := start(t, python, scenes, scene).announced(t)
				r := NewReader(pid)
				require.Equal(t, job.Stack{Threads: want}, settled(t, r, want))
				testkit.Await(t, "its state", func() bool {
					g, ok := r.Glance()
					return ok && g.Running == (scene == "running")
				})
			})
		}
	})
}

func TestAChangingStackIsRead(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		c := start(t, python, scenes, "churning")
		_, want := c.announced(t)
		whole := 0
		for range 100 {
			if s := c.Stack(); s.Error == "" && len(s.Threads[0].Frames) > 0 && s.Threads[0].Frames[0] == want[0].Frames[0] {
				whole++
			}
		}
		require.Greater(t, whole, 75, "nearly all are, though this stack changes faster than it can be read")
	})
}

func TestAStoppedProcessIsRead(t *testing.T) {
	c := start(t, testkit.Python(t), scenes, "sleeping")
	_, want := c.announced(t)
	settled(t, c.Reader, want)
	require.NoError(t, c.command.Process.Signal(syscall.SIGSTOP))
	testkit.Await(t, "the stop", func() bool { return c.Stack().Stopped })
	require.Equal(t, job.Stack{Stopped: true, Threads: want}, c.Stack())
}

func TestPythonIsFollowed(t *testing.T) {
	for name, script := range map[string]string{
		"below a shell":    `read go; "$0" "$1" sleeping; true`,
		"below two shells": `read go; sh -c '"$0" "$1" sleeping; true' "$0" "$1"; true`,
		"after an exec":    `read go; exec "$0" "$1" sleeping`,
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "sh", "-c", script, testkit.Python(t), scenes)
			require.Equal(t, job.Stack{Error: "it is not a Python process"}, c.Stack())
			_, ok := c.Glance()
			require.False(t, ok)
			c.proceed(t)
			_, want := c.announced(t)
			require.Equal(t, want, settled(t, c.Reader, want).Threads)
		})
	}
	t.Run("into another Python", func(t *testing.T) {
		c := start(t, testkit.Python(t), scenes, "replaced")
		_, want := c.announced(t)
		settled(t, c.Reader, want)
		c.proceed(t)
		_, want = c.announced(t)
		require.Equal(t, want, settled(t, c.Reader, want).Threads)
	})
}

func TestAnExitIsTold(t *testing.T) {
	c := start(t, testkit.Python(t), scenes, "sleeping")
	pid, want := c.announced(t)
	settled(t, c.Reader, want)
	require.NoError(t, c.command.Process.Kill())
	testkit.Await(t, "the exit", func() bool { return c.Stack().Error == "it has exited" })
	_, ok := c.Glance()
	require.False(t, ok)
	require.Equal(t, "it has exited", NewReader(pid).Stack().Error)
	require.Equal(t, "it has exited", NewReader(-1).Stack().Error)
}

func BenchmarkReader(b *testing.B) {
	c := start(b, "python3", scenes, "recursion")
	_, want := c.announced(b)
	settled(b, c.Reader, want)
	b.Run("Glance", func(b *testing.B) {
		for b.Loop() {
			c.Glance()
		}
	})
	b.Run("Stack", func(b *testing.B) {
		for b.Loop() {
			c.Stack()
		}
	})
}
