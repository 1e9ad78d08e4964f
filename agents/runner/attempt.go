//go:build linux

package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/dataplane"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/runner/progress"
	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/agents/runner/tensorboard"
	"github.com/rankyard/rankyard/agents/runner/warm"
	"github.com/rankyard/rankyard/agents/spool"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/oom"
	"github.com/rankyard/rankyard/internal/proctree"
)

// How soon to look again for processes that were forked while the others were being killed.
const killInterval = 50 * time.Millisecond

// attempt is the node's part of one attempt, from preparing it until its last process is gone and its saves have ended.
type attempt struct {
	wire.Assignment
	node               nodedir.Node
	state              nodedir.Runner
	folder             string
	programs           map[string]program // by role
	interfaceVariables map[string]string
	spool              *spool.Writer
	held               []io.Closer // stores, ports and pipes, until no process is left
	sdkPath            string
	meshListener       net.Listener
	plane              *dataplane.Plane     // once started
	eventFiles         *tensorboard.Watcher // once started
	vault              *checkpoint.Vault
	checkpoints        *checkpoint.Attempt // once started
	news               *checkpointNews
	assignedAt         time.Time
	tasks              chan<- func()
	interpreters       *warm.Pool
	memory             *oom.Watch
	live               context.Context // ends when it starts to stop
	expire             context.CancelFunc
	progress           atomic.Pointer[progress.Tracker] // once its ranks start

	setup      *setup  // while it runs
	ranks      []*rank // in the order of report.Ranks
	report     job.Report
	changed    bool // since the report was last published
	progressAt time.Time
	stall      int // the one that the server has flagged
	stopping   bool
	lingering  bool
	killing    bool
	killDue    <-chan time.Time
	// Once it must end and may save.
	stopDue   <-chan time.Time
	graceEnds time.Time
}

// post runs a task on the runner's loop, which owns the attempt, and waits for it.
func (a *attempt) post(task func()) {
	done := make(chan struct{})
	a.tasks <- func() {
		task()
		close(done)
	}
	<-done
}

// reap collects the children that have exited, and stops the rest if a rank has failed.
func (a *attempt) reap() {
	for _, failed := range a.collectExits() {
		a.abort(failed)
	}
}

func (a *attempt) collectExits() (failures []wire.Failed) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return failures
		}
		if a.setup != nil && a.setup.pid == pid {
			if failure := a.endSetup(status); failure != nil {
				a.report.Failure, a.changed, failures = failure, true, append(failures, wire.Failed{})
			}
		}
		for i, r := range a.ranks {
			if r.pid == pid && a.report.Ranks[i].Exit == nil {
				// SIGKILL before we send any came from elsewhere, the kernel perhaps.
				killedByOthers := status.Signal() == syscall.SIGKILL && !a.killing && !r.killed
				exit := r.exit(status, a.stopping && !killedByOthers)
				if lost := a.blameAllocation(exit); lost != nil {
					a.report.Failure, failures = lost, append(failures, wire.Failed{})
				}
				exit.OutOfMemory = exit.Failed() && wasKilled(exit) && a.memory.Recent(exit.At)
				a.report.Ranks[i].Exit, a.changed = exit, true
				a.plane.Depart(r.index, departure(exit), exit.Code == 0)
				if exit.Failed() {
					failures = append(failures, wire.Failed{Role: r.Role, Symptom: exit.LostPeer()})
				}
			}
		}
	}
}

// fail stops the attempt for a reason that is no rank's exit.
func (a *attempt) fail(failure *job.Failure) {
	if !a.stopping {
		a.report.Failure, a.changed = failure, true
		a.abort(wire.Failed{})
	}
}

// stop asks every process to end, and kills those that have not after the grace period.
func (a *attempt) stop() {
	if a.stopping {
		return
	}
	a.collectExits() // those that have ended did so of their own accord
	grace := time.Duration(a.Spec.Grace)
	if !a.graceEnds.IsZero() {
		grace = time.Until(a.graceEnds)
	}
	a.beginStopping(grace)
	_ = os.WriteFile(a.state.StopNotice(), nil, 0o600) // without it, a rank that outlasts Slurm's SIGTERM is killed after the grace
	a.signalAll(syscall.SIGTERM, syscall.SIGCONT)      // a stopped process cannot act on SIGTERM
}

func (a *attempt) kill() {
	a.collectExits()
	a.beginStopping(killInterval)
	a.killing = true
	a.signalAll(syscall.SIGKILL)
}

func (a *attempt) beginStopping(killAfter time.Duration) {
	a.stopping, a.killDue = true, time.After(killAfter)
	a.expire()
	if tracker := a.progress.Load(); tracker != nil {
		tracker.Stop(time.Now())
	}
}

// signalAll spares the warm interpreters, which are the job's and not the attempt's.
func (a *attempt) signalAll(signals ...syscall.Signal) {
	for _, process := range proctree.Descendants(a.interpreters.PIDs) {
		for _, signal := range signals {
			process.Signal(signal)
		}
	}
}

func (a *attempt) hasProcesses() bool {
	running := func(r *rank) bool { return !r.gone.Load() }
	return slices.ContainsFunc(a.ranks, running) || proctree.HasChildren(a.interpreters.PIDs)
}

func (a *attempt) tick() {
	now := time.Now()
	for _, r := range a.ranks {
		r.log.Tick(now)
	}
	if a.setup != nil {
		a.setup.log.Tick(now)
	}
	a.memory.Recent(now)
	if !a.stopping && now.Sub(a.progressAt) > progressInterval-ranklog.TickInterval/2 {
		a.noteProgress()
	}
}

// vacate is for when no process is left. The next attempt need not wait for this one's saves.
func (a *attempt) vacate() {
	for _, resource := range slices.Backward(a.held) {
		_ = resource.Close()
	}
	a.noteProgress()
	if a.checkpoints == nil || !a.checkpoints.Used() {
		a.end()
		return
	}
	a.report.Stage, a.changed = job.StageFlushing, true
	a.flush()
}

// end completes the log before it reports the end, so that whoever sees the end can read all.
func (a *attempt) end() {
	if a.spool != nil {
		_ = a.spool.Close()
	}
	a.report.Stage, a.changed = job.StageEnded, true
}
