//go:build linux

package runner

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/slurm"
)

// Some Slurm clusters end an allocation with SIGTERM to every process in it. The runner then stays, so that ranks which
// survive it can save. Those that do not have lost their node, which is no fault of theirs, and no success either.

// slurmSignals holds a signal from the first SIGTERM on. Nothing takes it out, so it can be seen sooner than the loop would.
var slurmSignals = sync.OnceValue(func() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	return signals
})

// Slurm signals children first, so a rank is often dead before the runner has its turn.
const signallingTakes = time.Second

func inAllocation() bool { return os.Getenv(slurm.JobVariable) != "" }

func allocationEnded() *job.Failure {
	return job.NewFailure(job.FailureNodeLost, "its Slurm job "+os.Getenv(slurm.JobVariable)+" has ended")
}

// terminate is the runner's answer to a signal. In an allocation, SIGHUP is the agent's: its time is up, or it has died.
func (r *runner) terminate(received syscall.Signal) {
	failure := job.NewFailure(job.FailureRunnerLost, "the job's runner got "+unix.SignalName(received))
	if inAllocation() {
		if received == syscall.SIGTERM {
			return
		}
		failure = allocationEnded()
	}
	r.leaving = true
	r.withAttempt(func(a *attempt) { a.fail(failure) })
}

// blameAllocation returns the attempt's failure if Slurm has ended a process, whose exit then counts as stopped.
func (a *attempt) blameAllocation(exit *job.Exit) *job.Failure {
	if !inAllocation() || a.stopping {
		return nil
	}
	a.takeNews()
	if hasSaved := exit.Code == 0 && (a.report.Yielded || a.report.Halted); hasSaved || !a.slurmHasSignalled(exit) {
		return nil
	}
	exit.Stopped = true
	failure := allocationEnded()
	failure.At = exit.At.Add(-signallingTakes) // before whatever the ranks have raised on the signal
	return failure
}

// slurmHasSignalled waits for the signal where one may be on its way, but once for all ranks that end together.
func (a *attempt) slurmHasSignalled(exit *job.Exit) bool {
	wasAwaited := func(r job.Rank) bool { return r.Exit != nil && exit.At.Sub(r.Exit.At) < 2*signallingTakes }
	mayCome := (os.Getenv(slurm.SignalsAllVariable) != "" || exit.Signal == "SIGTERM") && !slices.ContainsFunc(a.report.Ranks, wasAwaited)
	for mayCome && len(slurmSignals()) == 0 && time.Since(exit.At) < signallingTakes {
		time.Sleep(time.Millisecond)
	}
	return len(slurmSignals()) > 0
}
