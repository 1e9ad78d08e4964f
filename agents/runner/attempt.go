//go:build linux

package runner

import (
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/dataplane"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/spool"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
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
	held               []io.Closer // stores and ports, until no process is left
	sdkPath            string
	meshListener       net.Listener
	plane              *dataplane.Plane // once started
	vault              *checkpoint.Vault
	checkpoints        *checkpoint.Attempt // once started
	news               *checkpointNews

	ranks    []*rank // in the order of report.Ranks
	report   job.Report
	changed  bool // since the report was last published
	stopping bool
	killing  bool
	killDue  <-chan time.Time
	// Once it is cancelled and may save.
	stopDue   <-chan time.Time
	graceEnds time.Time
}

// start starts the ranks, once.
func (a *attempt) start(order wire.Assignment) {
	if a.report.Stage != job.StagePrepared || a.stopping {
		return
	}
	a.Worlds = order.Worlds
	a.report.Stage, a.changed = job.StageStarted, true
	if err := a.startDataPlane(order.Mesh); err != nil {
		a.fail(job.NewFailure(job.FailureStart, "starting the data plane: "+err.Error()))
		return
	}
	for _, share := range a.Shares {
		for localRank := range share.Ranks {
			r, err := a.startRank(share, localRank)
			if err != nil {
				a.fail(job.NewFailure(job.FailureStart, err.Error()))
				return
			}
			a.ranks = append(a.ranks, r)
			a.report.Ranks = append(a.report.Ranks, job.Rank{Role: share.Role, Rank: share.FirstRank + localRank, PID: r.pid})
		}
	}
}

// reap collects the children that have exited, and stops the rest if a rank has failed.
func (a *attempt) reap() {
	if a.collectExits() {
		a.stop()
	}
}

func (a *attempt) collectExits() (anyFailed bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return anyFailed
		}
		for i, r := range a.ranks {
			if r.pid == pid && a.report.Ranks[i].Exit == nil {
				// SIGKILL before we send any came from elsewhere, the kernel perhaps.
				killedByOthers := status.Signal() == syscall.SIGKILL && !a.killing
				exit := r.exit(status, a.stopping && !killedByOthers)
				a.report.Ranks[i].Exit, a.changed = exit, true
				a.plane.Depart(r.index, departure(exit), exit.Code == 0)
				anyFailed = anyFailed || exit.Failed()
			}
		}
	}
}

// fail stops the attempt for a reason that is no rank's exit.
func (a *attempt) fail(failure *job.Failure) {
	if !a.stopping {
		a.report.Failure, a.changed = failure, true
		a.stop()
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
	a.stopping, a.killDue = true, time.After(grace)
	signalAll(syscall.SIGTERM, syscall.SIGCONT) // a stopped process cannot act on SIGTERM
}

func (a *attempt) kill() {
	a.collectExits()
	a.stopping, a.killing, a.killDue = true, true, time.After(killInterval)
	signalAll(syscall.SIGKILL)
}

func signalAll(signals ...syscall.Signal) {
	if !hasChildren() {
		return
	}
	for _, process := range proctree.Descendants() {
		for _, signal := range signals {
			process.Signal(signal)
		}
	}
}

func (a *attempt) tick() {
	for _, r := range a.ranks {
		r.log.Tick(time.Now())
	}
}

// vacate is for when no process is left. The next attempt need not wait for this one's saves.
func (a *attempt) vacate() {
	for _, r := range a.ranks {
		r.close()
	}
	for _, resource := range slices.Backward(a.held) {
		_ = resource.Close()
	}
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
