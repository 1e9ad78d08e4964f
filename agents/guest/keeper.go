//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rankyard/rankyard/internal/proctree"
)

const (
	leashDescriptor = 3                     // a pipe that ends when the agent lets go, or dies
	grace           = 2 * time.Second       // from SIGHUP to SIGKILL
	killInterval    = 50 * time.Millisecond // for processes that were forked while the others were being killed

	// As in a shell.
	cannotRun, notFound, signalled = 126, 127, 128
)

// Keep takes over the process. It runs a command, or else a shell, and returns its exit code when no descendant is left.
func Keep(mark proctree.Mark, command []string) (int, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return cannotRun, fmt.Errorf("becoming a subreaper: %w", err)
	}
	_ = mark.Apply() // where that fails, the runner has said so
	dismissed := dismissal()
	if len(command) == 0 {
		command = []string{shell()}
	}
	pid, err := spawn(command)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return notFound, fmt.Errorf("%s: there is no such command on the node", command[0])
	} else if err != nil {
		return cannotRun, fmt.Errorf("%s: %w", command[0], err)
	}
	code, exited, allGone := 0, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(allGone)
		reap(func(child int, status syscall.WaitStatus) {
			if child == pid {
				code, pid = exitCode(status), 0
				close(exited)
			}
		})
	}()
	select {
	case <-exited:
	case <-dismissed:
	}
	endDescendants(allGone)
	return code, nil
}

func dismissal() <-chan os.Signal {
	dismissed := make(chan os.Signal, 1)
	// Catching these also keeps the command from inheriting an agent's nohup.
	signal.Notify(dismissed, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	syscall.CloseOnExec(leashDescriptor)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(leashDescriptor, "leash"))
		dismissed <- syscall.SIGHUP
	}()
	return dismissed
}

func shell() string {
	for _, name := range []string{os.Getenv("SHELL"), "bash"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return "/bin/sh"
}

func spawn(command []string) (pid int, _ error) {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, errors.Unwrap(err)
	}
	// Not os/exec, which would wait for the child itself and miss the orphans.
	return syscall.ForkExec(path, command, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: term.IsTerminal(0)},
	})
}

// reap returns when no child is left.
func reap(exited func(pid int, status syscall.WaitStatus)) {
	for {
		var status syscall.WaitStatus
		if pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil); err == nil {
			exited(pid, status)
		} else if !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func endDescendants(allGone <-chan struct{}) {
	for sent, pause := syscall.SIGHUP, grace; ; sent, pause = syscall.SIGKILL, killInterval {
		for _, p := range proctree.Descendants(func() []int { return nil }) {
			p.Signal(sent)
		}
		select {
		case <-allGone:
			return
		case <-time.After(pause):
		}
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signalled + int(status.Signal())
	}
	return status.ExitStatus()
}
