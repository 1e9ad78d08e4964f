//go:build linux

package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
)

// rank is one user process and its output.
type rank struct {
	pid       int
	index     int // among all roles' ranks
	errorFile string
	log       *ranklog.Log
	pipes     []*pipe
}

func (a *attempt) startRank(share job.Share, localRank int) (*rank, error) {
	number, program := share.FirstRank+localRank, a.programs[share.Role]
	r := &rank{index: a.firstIndex(share.Role) + number, errorFile: a.state.ErrorFile(a.Attempt, share.Role, number), log: ranklog.New(share.Role, number, a.spool.Append)}
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	files := []uintptr{nothing.Fd()}
	for _, stream := range []job.Stream{job.Stdout, job.Stderr} {
		p, writeEnd, err := newPipe(func(data []byte) { r.log.Write(stream, data, time.Now()) })
		if err != nil {
			r.close()
			return nil, err
		}
		defer unix.Close(writeEnd)
		r.pipes, files = append(r.pipes, p), append(files, uintptr(writeEnd))
	}
	// Not os/exec, which would wait for the child itself and miss the orphans.
	r.pid, err = syscall.ForkExec(program.path, program.argsFor(localRank), &syscall.ProcAttr{
		Dir: a.folder, Env: environ.Pairs(a.environment(share, localRank)), Files: files,
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		r.close()
		if errors.Is(err, syscall.ENOEXEC) || errors.Is(err, syscall.ENOENT) {
			err = fmt.Errorf("%w (if it is a script, check its #! line)", err)
		}
		return nil, fmt.Errorf("starting %s: %w", program.path, err)
	}
	return r, nil
}

// exit describes how the rank ended, with its last words if it ended badly.
func (r *rank) exit(status syscall.WaitStatus, stopped bool) *job.Exit {
	exit := &job.Exit{Code: status.ExitStatus(), Stopped: stopped, At: time.Now()}
	if status.Signaled() {
		exit.Code, exit.Signal = -int(status.Signal()), cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	r.flush()
	if exit.Code == 0 {
		return exit
	}
	exception, lastLines := r.log.LastWords()
	if recorded, ok := readErrorFile(r.errorFile); ok {
		exception = recorded
	}
	explain(exit, exception, lastLines)
	return exit
}

func (r *rank) flush() {
	for _, p := range r.pipes {
		p.drain()
	}
	r.log.Flush(time.Now())
}

func (r *rank) close() {
	for _, p := range r.pipes {
		p.close()
	}
	r.log.Flush(time.Now())
}
