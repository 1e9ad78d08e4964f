package localcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/internal/tail"
	"github.com/rankyard/rankyard/internal/wake"
)

// process is the server or one agent, running or not.
type process struct {
	cluster *Cluster
	name    string
}

func (p process) dir() string     { return filepath.Join(p.cluster.home, "local", p.name) }
func (p process) logPath() string { return p.dir() + ".log" }
func (p process) pid() int        { return pidlock.Holder(p.dir()) }

// launch is how to start a process.
type launch struct {
	args []string
	env  []string
	// The part of args and env whose change calls for a restart.
	settings string
}

// ensure returns when the process runs with these settings and is ready.
// It starts the process only if it is dead, or runs with others.
func (p process) ensure(ctx context.Context, l launch, ready func(pid int) bool) error {
	if p.cluster.Started[p.name] != l.settings {
		if err := p.stop(ctx); err != nil {
			return err
		}
		p.cluster.Started[p.name] = l.settings
		if err := p.cluster.save(); err != nil {
			return err
		}
	}
	var exited <-chan struct{}
	for logged := tail.Size(p.logPath()); ; {
		pid := p.pid()
		if pid != 0 && ready(pid) {
			return nil
		}
		if pid == 0 && exited == nil {
			var err error
			if exited, err = p.start(l); err != nil {
				return err
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-exited:
			return fmt.Errorf("the local cluster's %s did not start: %s", p.name, lastComplaint(tail.Since(p.logPath(), logged)))
		case <-ctx.Done():
			return fmt.Errorf("the local cluster's %s is not ready (%w); from %s:\n%s", p.name, ctx.Err(), p.logPath(), tail.Since(p.logPath(), logged))
		}
	}
}

// lastComplaint returns the error with which a process exited, or else all of its output.
func lastComplaint(output string) string {
	const prefix = "\nrankyard: "
	if at := strings.LastIndex("\n"+output, prefix); at >= 0 {
		return output[at+len(prefix)-1:]
	}
	return output
}

func (p process) start(l launch) (exited <-chan struct{}, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(program, slices.Concat(l.args, []string{"--dir", p.dir()})...)
	command.Dir, command.Stdout, command.Stderr = "/", log, log
	command.Env = slices.Concat(environ.Pairs(environ.Parse(os.Environ())), l.env)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = command.Wait() // its log says why
		close(done)
	}()
	return done, nil
}

func (p process) stop(ctx context.Context) error {
	const politeness = 20 * time.Second
	began := time.Now()
	if pid := p.pid(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGTERM) // the loop below sees whether it worked
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	for pid := p.pid(); pid != 0; pid = p.pid() {
		if time.Since(began) > politeness {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if !wake.Sleep(ctx, pollInterval) {
			return fmt.Errorf("stopping the local cluster's %s: %w", p.name, ctx.Err())
		}
	}
	return nil
}
