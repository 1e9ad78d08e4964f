//go:build linux

package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/runner/progress"
	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/agents/runner/warm"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/pystack"
	"github.com/rankyard/rankyard/internal/words"
)

// rank is one user process and its output.
type rank struct {
	job.RankID
	pid       int
	index     int // among all roles' ranks
	hasGPU    bool
	errorFile string
	log       *ranklog.Log
	pipes     []*pipe
	python    *pystack.Reader
	hurried   bool
	killed    bool        // by the runner, ahead of the others
	gone      atomic.Bool // it has been reaped

	mu    sync.Mutex // guards waits
	waits progress.Waits
}

// newRank returns a rank without a process, and where that is to write, which the caller must close.
func (a *attempt) newRank(id job.RankID) (*rank, warm.Output, error) {
	r := &rank{
		RankID: id, index: a.firstIndex(id.Role) + id.Rank, errorFile: a.state.ErrorFile(a.Attempt, id.Role, id.Rank),
		log:    ranklog.New(id.Role, id.Rank, a.spool.Append),
		hasGPU: slices.ContainsFunc(a.Shares, func(s job.Share) bool { return s.Role == id.Role && len(s.GPUs) > 0 }),
	}
	tracker, output := a.progress.Load(), warm.Output{Stdout: -1, Stderr: -1}
	for stream, writeEnd := range map[job.Stream]*int{job.Stdout: &output.Stdout, job.Stderr: &output.Stderr} {
		p, end, err := newPipe(func(data []byte) {
			now := time.Now()
			if r.log.Write(stream, data, now); tracker != nil { // a setup comes before all progress
				tracker.Output(now)
			}
		})
		if err != nil {
			closeOutput(output)
			return nil, output, errors.Join(err, r.Close())
		}
		r.pipes, *writeEnd = append(r.pipes, p), end
	}
	return r, output, nil
}

func closeOutput(output warm.Output) { _, _ = unix.Close(output.Stdout), unix.Close(output.Stderr) }

func startCold(l warm.Launch, output warm.Output) (pid int, err error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer nothing.Close()
	// Not os/exec, which would wait for the child itself and miss the orphans.
	pid, err = syscall.ForkExec(l.Path, l.Args, &syscall.ProcAttr{
		Dir: l.Dir, Env: environ.Pairs(l.Env), Files: []uintptr{nothing.Fd(), uintptr(output.Stdout), uintptr(output.Stderr)},
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if errors.Is(err, syscall.ENOEXEC) || errors.Is(err, syscall.ENOENT) {
		err = fmt.Errorf("%w (if it is a script, check its #! line)", err)
	}
	if err != nil {
		return 0, fmt.Errorf("starting %s: %w", l.Path, err)
	}
	return pid, nil
}

func (r *rank) adopt(pid int) { r.pid, r.python = pid, pystack.NewReader(pid) }

// exit describes how the rank ended, with its last words if it ended badly.
func (r *rank) exit(status syscall.WaitStatus, stopped bool) *job.Exit {
	r.gone.Store(true)
	exit := &job.Exit{Code: status.ExitStatus(), Stopped: stopped, At: time.Now()}
	if status.Signaled() {
		exit.Code, exit.Signal = -int(status.Signal()), cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	for _, p := range r.pipes {
		p.drain()
	}
	r.log.Flush(time.Now())
	if exit.Bookmark = r.log.Bookmark(); exit.Code == 0 {
		return exit
	}
	exception, lastLines := r.log.LastWords()
	if recorded, ok := readErrorFile(r.errorFile); ok {
		exception = recorded
	}
	explain(exit, exception, lastLines)
	exit.Output = words.Storable(r.log.LastOutput())
	return exit
}

func (r *rank) stack(stalled bool) job.Stack {
	if r.gone.Load() { // its id may be another's by now
		return job.Stack{Error: "it has exited"}
	}
	stack := r.python.Stack()
	if stalled && r.hasGPU && !stack.Waiting {
		before, _ := r.python.Glance()
		time.Sleep(spinProves)
		now, _ := r.python.Glance()
		stack.Waiting = r.spins(before, now)
	}
	return stack
}

const spinProves = 450 * time.Millisecond

// spins is how a wait for NCCL looks. Its calls return at once, and the rank then spins in whatever needs their result.
func (r *rank) spins(before, now pystack.Glance) bool {
	return r.hasGPU && now.Running && now.At == before.At
}

func (r *rank) sample() {
	if r.gone.Load() {
		return
	}
	if glance, ok := r.python.Glance(); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.waits.Add(glance.Waiting)
	}
}

func (r *rank) waitingShare() float64 {
	if r.gone.Load() {
		return job.Unmeasured
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waits.Share()
}

// Close takes the rest of its output, which its children may have written.
func (r *rank) Close() error {
	for _, p := range r.pipes {
		p.close()
	}
	r.log.Flush(time.Now())
	return nil
}
