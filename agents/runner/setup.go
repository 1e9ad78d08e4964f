//go:build linux

package runner

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/runner/warm"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// setup is the job's setup command. It writes to the log of the node's first rank.
type setup struct {
	*rank
	turn *os.File // the folder, locked
}

func (a *attempt) needsSetup() bool {
	if a.Spec.Setup == "" {
		return false
	}
	done, _ := os.ReadFile(a.node.SetupRecord(a.Origin))
	return string(done) != a.Spec.Setup
}

// beginSetup takes turns with other nodes and jobs that see the same folder, where its file system has locks.
func (a *attempt) beginSetup() {
	go func() {
		turn, _ := os.Open(a.folder) // if it cannot be, starting the command says why
		isTaken := func() bool { return errors.Is(unix.Flock(int(turn.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) }
		for isTaken() && wake.Sleep(a.live, 100*time.Millisecond) {
			continue
		}
		a.post(func() {
			if a.stopping {
				_ = turn.Close()
			} else if err := a.startSetup(turn); err != nil {
				a.fail(job.NewFailure(job.FailureSetup, err.Error()))
			}
		})
	}()
}

func (a *attempt) startSetup(turn *os.File) error {
	a.held = append(a.held, turn)
	first := a.Shares[0]
	r, output, err := a.newRank(job.RankID{Role: first.Role, Rank: first.FirstRank})
	if err != nil {
		return err
	}
	defer closeOutput(output)
	a.held, a.setup = append(a.held, r), &setup{r, turn}
	a.news.Notice(first.Role, "setting up "+a.Node+": "+a.Spec.Setup)
	shell, err := exec.LookPath("bash") // conda's users write source
	if err != nil {
		shell = "/bin/sh"
	}
	r.pid, err = startCold(warm.Launch{Path: shell, Args: []string{filepath.Base(shell), "-ec", a.Spec.Setup}, Dir: a.folder, Env: a.setupEnvironment()}, output)
	return err
}

func (a *attempt) setupEnvironment() map[string]string {
	env := variablesOf(a.Spec, job.Role{})
	if strings.Contains(a.Spec.Python, "/") { // also if the setup has yet to make it, so that its pip is found then
		env["PATH"] = filepath.Dir(absolute(a.Spec.Python, a.folder)) + ":" + env["PATH"]
	}
	maps.Copy(env, map[string]string{"RANKYARD_JOB": a.Job, "RANKYARD_NODE": a.Node, "PWD": a.folder, "PYTHONUNBUFFERED": "1"})
	return env
}

// endSetup returns the setup's failure, or nil if it has succeeded or was stopped.
func (a *attempt) endSetup(status syscall.WaitStatus) *job.Failure {
	exit := a.setup.exit(status, a.stopping)
	_ = a.setup.turn.Close()
	a.setup = nil
	if lost := a.blameAllocation(exit); lost != nil {
		return lost
	}
	if exit.Failed() {
		failure := job.NewFailure(job.FailureSetup, "the setup command "+departure(&job.Exit{Code: exit.Code, Signal: exit.Signal}))
		failure.Traceback, failure.Output = exit.Traceback, exit.Output
		return failure
	}
	if exit.Succeeded() {
		record := a.node.SetupRecord(a.Origin)
		_ = os.MkdirAll(filepath.Dir(record), 0o700)
		_ = os.WriteFile(record, []byte(a.Spec.Setup), 0o600) // without it, the setup only runs again
		go a.post(func() {
			if !a.stopping {
				a.finishPreparing()
			}
		})
	}
	return nil
}
