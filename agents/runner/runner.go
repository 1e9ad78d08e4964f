//go:build linux

// Package runner is the agent's per-job half. It is a process of its own, in its
// own session, so that a job's ranks outlive the agent. As a subreaper it inherits
// every orphan among them, and so knows when the last one is gone.
package runner

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/pulse"
	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/agents/runner/warm"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// runner's fields belong to the goroutine in loop.
type runner struct {
	node       nodedir.Node
	state      nodedir.Runner
	log        *slog.Logger
	link       *link
	tasks      chan func()      // from other goroutines
	current    *attempt         // the latest, also after it has ended
	next       *wire.Assignment // a later attempt, until the current one has ended
	flushing   []*attempt       // earlier ones, until their saves have ended
	leaving    bool             // exit once no process is left, and all saves have ended
	retirement retirement

	vault              *checkpoint.Vault
	vaultAddress       string
	checkpointsChanged wake.Signal
	station            *pulse.Station
	pulseAddress       string
	stopWatching       context.CancelFunc
	interpreters       *warm.Pool
}

// Run serves one job on one node, until the agent releases it. It takes over the
// whole process: its signals, and the reaping of its children.
func Run(node nodedir.Node, jobID string, agents *net.UnixListener, log *slog.Logger) error {
	r := &runner{node: node, state: node.Runner(jobID), log: log, tasks: make(chan func()), checkpointsChanged: wake.New(), stopWatching: func() {}}
	r.interpreters = warm.NewPool(string(r.state))
	defer r.interpreters.Close()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	mark, err := r.state.Mark()
	if err != nil {
		return err
	}
	if err := mark.Apply(); err != nil {
		log.Warn("cannot mark the job's processes, so they would outlive a killed runner", "error", err)
	}
	r.link = serveAgents(agents)
	if r.loop(); r.vault != nil {
		return r.vault.Close()
	}
	return nil
}

func (r *runner) loop() {
	children, termination := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// Catching these also keeps ranks from inheriting an agent's nohup.
	signal.Notify(termination, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	slurmSignals()
	ticks := time.Tick(ranklog.TickInterval)
	for !r.leaving || r.busy() || len(r.flushing) > 0 || r.handOver() {
		var stop, kill <-chan time.Time
		if r.busy() {
			stop, kill = r.current.stopDue, r.current.killDue
		}
		select {
		case message := <-r.link.messages:
			r.obey(message)
		case <-children:
			if r.current != nil {
				r.current.reap() // also once it has ended: an interpreter may die at any time
			}
		case <-r.checkpointsChanged:
		case <-stop:
			r.current.stop()
		case <-kill:
			r.current.kill()
		case <-ticks:
			r.withAttempt((*attempt).tick)
		case task := <-r.tasks:
			task()
		case received := <-termination:
			r.terminate(received.(syscall.Signal))
		}
		r.publish()
		if r.next != nil && !r.busy() && !r.leaving {
			r.current, r.next = r.prepare(*r.next), nil
			r.publish()
		}
	}
}

func (r *runner) busy() bool { return r.current != nil && !r.current.report.Stage.Vacated() }

func (r *runner) withAttempt(act func(*attempt)) {
	if r.busy() {
		act(r.current)
	}
}

func (r *runner) obey(message wire.ToRunner) {
	if message.Release {
		r.leaving = true
		r.withAttempt((*attempt).kill)
	}
	if message.Retire {
		r.retire()
	}
	if message.Question != nil {
		r.answer(*message.Question)
	}
	assignment := message.Assignment
	if assignment == nil || r.leaving {
		return
	}
	for _, a := range r.flushing {
		a.obeyOrders(wire.Orders{Pinned: assignment.Orders.Pinned, Restored: assignment.Orders.Restored}) // their saves may yet replace older ones
	}
	switch {
	case r.current == nil || assignment.Attempt > r.current.Attempt:
		r.next = assignment
		r.withAttempt((*attempt).kill)
	case assignment.Attempt < r.current.Attempt || !r.busy():
	case assignment.Goal == wire.Run:
		r.start(r.current, *assignment)
		r.current.obeyOrders(assignment.Orders)
		r.current.obeyStall(assignment.Orders.Stall)
	case assignment.Goal == wire.Stop:
		r.current.obeyOrders(assignment.Orders)
		if failed := assignment.Orders.Failed; failed != nil {
			r.current.abort(*failed)
		} else {
			r.current.stop()
		}
	case assignment.Goal == wire.Kill:
		r.current.kill()
	}
}

// publish vacates the attempt if no process is left of it, and passes on the reports that have changed.
func (r *runner) publish() {
	if a := r.current; r.busy() && a.stopping && !a.hasProcesses() {
		if a.vacate(); a.report.Stage == job.StageFlushing {
			r.flushing = append(r.flushing, a)
		}
	}
	r.flushing = slices.DeleteFunc(r.flushing, func(a *attempt) bool {
		r.publishReport(a)
		return a.report.Stage == job.StageEnded
	})
	if r.current != nil {
		r.publishReport(r.current)
	}
}

func (r *runner) publishReport(a *attempt) {
	a.takeNews()
	if !a.changed {
		return
	}
	a.changed = false
	a.report.Sequence++
	if err := r.state.SaveReport(a.Attempt, a.report); err != nil {
		r.log.Warn("saving a report", "error", err) // the agent still gets it
	}
	r.link.publish(a.Attempt, a.report)
}
