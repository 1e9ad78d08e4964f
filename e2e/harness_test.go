//go:build linux

// Package e2e uses the built program as people do, with real processes, a real
// Postgres and real PyTorch. make test provides the python that it needs.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/testkit"
)

// Every process runs under the race detector, except where memory is measured.
var raceBuild, plainBuild, repository string

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "rankyard-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	repository, _ = filepath.Abs("..")
	raceBuild, plainBuild = filepath.Join(scratch, "race/rankyard"), filepath.Join(scratch, "plain/rankyard")
	for _, flags := range [][]string{{"-race", "-o", raceBuild}, {"-o", plainBuild}} {
		if output, err := exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"../cmd/rankyard"})...).CombinedOutput(); err != nil {
			log.Fatalf("%v\n%s", err, output)
		}
	}
	code := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

// user has a Rankyard home, a working folder and an environment of their own.
type user struct {
	t            *testing.T
	program      []string
	home, folder string
	env          []string
}

func newUser(t *testing.T, files map[string]string) user {
	t.Parallel()
	return newLoneUser(t, files)
}

func newLoneUser(t *testing.T, files map[string]string) user {
	scratch := t.TempDir()
	u := user{t: t, program: []string{raceBuild}, home: filepath.Join(scratch, "home"), folder: filepath.Join(scratch, "work")}
	u.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "RANKYARD_HOME=" + u.home,
		"CUDA_VISIBLE_DEVICES=", // the tests count slots in cores, on any machine
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(scratch, "race"),
	}
	require.NoError(t, os.Mkdir(u.folder, 0o755))
	u.write(files)
	t.Cleanup(func() {
		races, _ := filepath.Glob(filepath.Join(scratch, "race.*"))
		for _, path := range races {
			report, _ := os.ReadFile(path)
			t.Errorf("%s", report)
		}
	})
	return u
}

// with adds variables, which replace earlier ones of the same name. A bare name removes one.
func (u user) with(env ...string) user {
	u.env = slices.Clone(u.env)
	for _, pair := range env {
		name, _, hasValue := strings.Cut(pair, "=")
		if u.env = slices.DeleteFunc(u.env, func(old string) bool { return strings.HasPrefix(old, name+"=") }); hasValue {
			u.env = append(u.env, pair)
		}
	}
	return u
}

func (u user) running(program ...string) user {
	u.program = program
	return u
}

func (u user) write(files map[string]string) { testkit.WriteFiles(u.t, u.folder, files) }

// signal creates a file that ranks wait for.
func (u user) signal(name string) { u.write(map[string]string{name: ""}) }

// awaitFile returns a file's content once it has so many lines.
func (u user) awaitFile(name string, lines int) (content string) {
	u.t.Helper()
	testkit.Await(u.t, fmt.Sprint(lines, " lines in ", name), func() bool {
		data, _ := os.ReadFile(filepath.Join(u.folder, name))
		content = string(data)
		return strings.Count(content, "\n") >= lines
	})
	return content
}

func (u user) awaitPIDs(name string, count int) (pids []int) {
	for field := range strings.FieldsSeq(u.awaitFile(name, count)) {
		pid, err := strconv.Atoi(field)
		require.NoError(u.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// process is a command that runs beside the test.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
	exited         chan struct{}
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (u user) start(args ...string) *process {
	p := &process{Cmd: exec.Command(u.program[0], slices.Concat(u.program[1:], args)...), t: u.t, exited: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = u.folder, u.env, &p.stdout, &p.stderr
	require.NoError(u.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGTERM)
		_ = p.Process.Signal(syscall.SIGCONT)
		defer time.AfterFunc(20*time.Second, func() { _ = p.Process.Kill() }).Stop()
		<-p.exited
	})
	return p
}

type result struct {
	code           int
	stdout, stderr string
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testkit.Patience):
		p.t.Fatalf("%v did not end:\n%s", p.Args, p.stderr.String())
	}
	return result{p.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	testkit.Await(p.t, strconv.Quote(text), func() bool {
		ended := !alive(p.Process.Pid)
		if ended {
			<-p.exited
		}
		found := strings.Contains(p.stdout.String()+p.stderr.String(), text)
		require.True(p.t, found || !ended, "%v ended without %q:\n%s", p.Args, text, p.stderr.String())
		return found
	})
}

// ok returns the standard output of a command that must succeed.
func (u user) ok(args ...string) string {
	u.t.Helper()
	r := u.start(args...).wait()
	require.Zero(u.t, r.code, "%v:\n%s", args, r.stderr)
	return r.stdout
}

// fails returns the standard error of a command that must fail.
func (u user) fails(args ...string) string {
	u.t.Helper()
	r := u.start(args...).wait()
	require.Equal(u.t, 1, r.code, "%v:\n%s", args, r.stderr)
	return r.stderr
}

func fromJSON[T any](u user, args ...string) (value T) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal([]byte(u.ok(append(args, "--json")...)), &value))
	return value
}

func (u user) up(flags ...string) localcluster.Summary {
	u.t.Helper()
	u.downAtTheEnd()
	return fromJSON[localcluster.Summary](u, append([]string{"up", "--port", "0"}, flags...)...)
}

func (u user) downAtTheEnd() {
	u.t.Cleanup(func() {
		if u.t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(u.home, "local/*.log"))
			for _, path := range logs {
				content, _ := os.ReadFile(path)
				u.t.Logf("%s:\n%s", path, content)
			}
		}
		u.ok("down")
		assert.Empty(u.t, processesNaming(u.home), "left running")
	})
}

// shell makes the arguments of run for flags and a shell script, in which await waits for a signal.
func shell(flags, script string) []string {
	const await = `await() { until [ -e "$1" ]; do sleep 0.02; done; }; `
	return slices.Concat([]string{"run"}, strings.Fields(flags), []string{"--no-python", "sh", "-c", await + script})
}

func (u user) submit(flags, script string) string {
	u.t.Helper()
	return strings.TrimSpace(u.ok(shell("--detach "+flags, script)...))
}

func (u user) job(reference string) client.Job { return fromJSON[client.Job](u, "show", reference) }

func (u user) nodes() []client.Node { return fromJSON[[]client.Node](u, "nodes") }

func (u user) awaitJob(reference, what string, condition func(client.Job) bool) (j client.Job) {
	u.t.Helper()
	testkit.Await(u.t, what, func() bool {
		j = u.job(reference)
		holds := condition(j)
		require.True(u.t, holds || !j.State.Ended(), "waiting for %s, but the job is %s: %s", what, j.State, j.Reason)
		return holds
	})
	return j
}

func (u user) awaitRunning(reference string) client.Job {
	u.t.Helper()
	return u.awaitJob(reference, "a job to run", func(j client.Job) bool { return j.State == client.JobStateRunning })
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n"))
}
