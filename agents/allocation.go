//go:build linux

package agents

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/proctree"
	"github.com/rankyard/rankyard/internal/slurm"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	termInterval     = 5 * time.Minute // between questions to Slurm's controller, which serves the whole cluster
	usualDrainBefore = 5 * time.Minute
	handOverInterval = time.Second

	// Of the time from Slurm's SIGTERM to its SIGKILL, jobs have this much to save and move.
	// The rest have SIGTERM until the second mark, and then the node leaves.
	stopShare, killShare = 0.6, 0.85
)

// Allocation is the part of a Slurm job that a node lasts for.
type Allocation struct {
	slurm.Task
	DrainBefore time.Duration // its time limit; 0 for the usual

	ending  slurm.Ending
	signals chan os.Signal
}

// enterAllocation takes over the process's signals and environment.
func (a *agent) enterAllocation(ctx context.Context) (err error) {
	a.Slurm.signals = make(chan os.Signal, 2)
	signal.Notify(a.Slurm.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // srun, which takes the log, may go first
	if a.Slurm.ending, err = slurm.AskEnding(ctx); err != nil {
		a.Log.Warn("assuming Slurm's default KillWait, and no time limit but SLURM_JOB_END_TIME", "error", err)
	}
	env := a.Slurm.Bequest()
	if a.Slurm.ending.SignalsAll {
		env[slurm.SignalsAllVariable] = "1"
	}
	environ.Replace(env)
	return a.dir.ShareStorage()
}

func (a *agent) vacate() {
	if err := a.dir.Vacate(); err != nil {
		a.Log.Warn("cleaning up the node's folder", "error", err)
	}
}

// serveAllocation stays connected until the node has been emptied or its time is up, and then takes it out of the cluster.
func (a *agent) serveAllocation(ctx context.Context) error {
	serving, finish := context.WithCancel(ctx)
	go func() {
		defer finish()
		a.followAllocation(serving)
	}()
	err := a.stayConnected(serving)
	finish()
	leaving, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	jobs, _ := a.dir.JobsWithRunners()
	for _, jobID := range jobs {
		err = errors.Join(err, a.dir.Runner(jobID).KillAll(leaving))
	}
	if !errors.Is(err, uplink.ErrRefused) {
		if failure := a.link.Leave(leaving); failure != nil {
			a.Log.Warn("cannot leave the cluster; an admin can run: rankyard nodes remove "+a.Name, "error", failure)
		} else {
			a.Log.Info("left the cluster")
		}
	}
	return err
}

// followAllocation returns when no job needs the node any more, or Slurm is about to kill it.
func (a *agent) followAllocation(ctx context.Context) {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	var signalled time.Time
	reason := "is near its time limit"
	select {
	case <-ctx.Done():
		return
	case <-a.nearItsLimit(ctx):
	case <-a.Slurm.signals:
		signalled, reason = time.Now(), "is ending"
	}
	go func() {
		defer finish()
		a.drain(ctx, "its Slurm job "+a.Slurm.Job()+" "+reason)
	}()
	for signalled.IsZero() || a.isInGrace(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-a.Slurm.signals:
			signalled = time.Now()
		}
	}
	after := func(share float64) time.Duration {
		return time.Until(signalled.Add(time.Duration(share * float64(a.Slurm.ending.KillWait))))
	}
	if wake.Sleep(ctx, after(stopShare)) {
		for _, runner := range proctree.Children() {
			runner.Signal(syscall.SIGHUP)
		}
		wake.Sleep(ctx, after(killShare))
	}
}

// isInGrace is false in doubt, since leaving too early costs less than being killed.
func (a *agent) isInGrace(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, a.Slurm.ending.KillWait/3)
	defer cancel()
	term, _ := a.Slurm.Term(ctx)
	return term.InGrace
}

// nearItsLimit asks once more when the time has come, since the limit may have been raised.
func (a *agent) nearItsLimit(ctx context.Context) <-chan struct{} {
	near := make(chan struct{})
	go func() {
		var drainAt time.Time
		for ctx.Err() == nil {
			if term, err := a.Slurm.Term(ctx); err == nil || drainAt.IsZero() {
				drainAt = a.Slurm.drainTime(term)
			}
			switch left := time.Until(drainAt); {
			case drainAt.IsZero():
				wake.Sleep(ctx, termInterval)
			case left > 0:
				wake.Sleep(ctx, min(left, termInterval))
			default:
				close(near)
				return
			}
		}
	}()
	return near
}

// drainTime is zero for a job without a limit.
func (l *Allocation) drainTime(term slurm.Term) time.Time {
	switch {
	case term.End.IsZero():
		return time.Time{}
	case l.DrainBefore > 0:
		return term.End.Add(-l.DrainBefore)
	default:
		return term.End.Add(-min(usualDrainBefore, term.End.Sub(term.Start)/4))
	}
}

// drain returns when no job runs on the node, or has its newest checkpoint only there.
func (a *agent) drain(ctx context.Context, reason string) {
	a.Log.Info("draining", "reason", reason)
	var awaited []string
	for draining, failing := false, false; ; {
		var jobs []string
		var err error
		if !draining {
			err = a.link.Drain(ctx, reason)
		}
		if draining = err == nil; draining {
			jobs, err = a.link.HandOver(ctx)
		}
		switch {
		case err == nil && len(jobs) == 0 && a.isEmpty():
			return
		case len(jobs) > 0 && !slices.Equal(jobs, awaited):
			awaited = jobs
			a.Log.Info("waiting for jobs to end, or to save elsewhere", "jobs", jobs)
		case err != nil && !failing && ctx.Err() == nil:
			a.Log.Warn("cannot drain the node yet", "error", err)
		}
		if failing = err != nil; !wake.Sleep(ctx, handOverInterval) {
			return
		}
	}
}

func (a *agent) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.supervisors) == 0
}
