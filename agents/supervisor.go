//go:build linux

package agents

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/tail"
	"github.com/rankyard/rankyard/internal/wake"
)

// A released runner that has not left by then is killed.
const leavingTakes = 5 * time.Second

// supervisor stands between the server and one job's runner. It starts the runner
// or finds it again, and speaks for it when it has died.
type supervisor struct {
	agent   *agent
	jobID   string
	state   nodedir.Runner
	log     *slog.Logger
	changed wake.Signal
	gone    chan struct{}              // closed when run returns
	latest  atomic.Pointer[runnerConn] // for the server's questions

	// Only run's goroutine uses these.
	runner      *runnerConn // nil while there is none
	vintage     vintage     // the runner's
	ownRunner   bool        // this agent has started it
	download    <-chan singleflight.Result
	downloadErr error
	locating    map[string]bool // the paths that the server is being asked about
	located     chan wire.Whereabouts

	mu          sync.Mutex // guards the rest; only run's goroutine writes reports
	assignments []wire.Assignment
	told        bool               // the server has said what it wants
	reports     map[int]job.Report // by attempt; an empty one is in the runner's hands but unanswered
}

func newSupervisor(a *agent, jobID string) *supervisor {
	return &supervisor{
		agent: a, jobID: jobID, state: a.dir.Runner(jobID), log: a.Log.With("job", jobID),
		changed: wake.New(), gone: make(chan struct{}), reports: map[int]job.Report{},
		locating: map[string]bool{}, located: make(chan wire.Whereabouts),
	}
}

func (s *supervisor) assign(assignments []wire.Assignment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assignments, s.told = assignments, true
	s.changed.Raise()
}

func (s *supervisor) wanted() (assignments []wire.Assignment, told bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assignments, s.told
}

func (s *supervisor) wantedReports() []wire.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	var reports []wire.Report
	for _, assignment := range s.assignments {
		if report := s.reports[assignment.Attempt]; report.Sequence > 0 {
			reports = append(reports, wire.Report{Key: assignment.Key, Report: report})
		}
	}
	return reports
}

func (s *supervisor) run(ctx context.Context) {
	defer close(s.gone)
	s.attach(ctx)
	for ctx.Err() == nil {
		assignments, told := s.wanted()
		if told && len(assignments) == 0 {
			if s.release(ctx); s.agent.dismiss(s) {
				return
			}
			continue
		}
		if told && (s.runner == nil || s.vintage != foreign) {
			s.reconcile(ctx, assignments)
		}
		var messages <-chan wire.FromRunner
		if s.runner != nil {
			messages = s.runner.messages
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case result := <-s.download:
			s.download, s.downloadErr = nil, result.Err
		case found := <-s.located:
			if delete(s.locating, found.Path); s.runner != nil {
				s.runner.send(wire.ToRunner{Whereabouts: &found})
			}
		case message, open := <-messages:
			if open {
				s.hear(ctx, message)
			} else {
				s.attach(ctx)
			}
		}
	}
}

// attach connects to the runner and takes its reports, or cleans up if it has died.
// It is the one way back after any restart.
func (s *supervisor) attach(ctx context.Context) {
	for s.runner = nil; ctx.Err() == nil; wake.Sleep(ctx, 10*time.Millisecond) {
		runner, err := dialRunner(ctx, s.state)
		if errors.Is(err, errNoRunner) {
			s.bury(ctx)
			return
		}
		if err != nil {
			s.log.Warn("connecting to a runner", "error", err)
			wake.Sleep(ctx, time.Second)
		} else if first, open := <-runner.messages; open {
			s.runner = runner
			if s.appraise(first); s.vintage != foreign {
				s.latest.Store(runner)
			}
			s.agent.metrics.runners.Inc()
			s.agent.running.Go(func() {
				<-runner.ended
				s.agent.metrics.runners.Dec()
			})
			s.hear(ctx, first)
			return
		}
	}
}

// bury kills what a dead runner left, and ends its attempts for it.
func (s *supervisor) bury(ctx context.Context) {
	failure := job.NewFailure(job.FailureRunnerLost, "the job's runner died: it was killed, or the machine restarted")
	if s.state.KillAll(ctx) != nil {
		return
	}
	s.record(s.state.Reports())
	for attempt, report := range maps.Clone(s.reports) {
		if report.Stage != job.StageEnded {
			failure.Traceback = tail.Since(s.state.Log(), 0)
			s.log.Warn("the runner has died; its processes were killed", "attempt", attempt)
			s.end(attempt, failure)
		}
	}
}

func (s *supervisor) hear(ctx context.Context, message wire.FromRunner) {
	s.record(message.Reports)
	s.locate(ctx, message.Locate)
}

func (s *supervisor) record(reports map[int]job.Report) {
	s.mu.Lock()
	for attempt, report := range reports {
		if known, ok := s.reports[attempt]; !ok || report.Sequence > known.Sequence && (known.Stage != job.StageEnded || report.Stage == job.StageEnded) {
			s.reports[attempt] = report
			if ok { // or else an earlier agent has counted up to here
				s.agent.metrics.countTraffic(known.Traffic, report.Traffic)
			}
		}
	}
	s.mu.Unlock()
	if len(reports) > 0 {
		s.agent.reportsChanged.Raise()
	}
	s.agent.logsGrew.Raise()
}

// end reports the end of an attempt that has no process and no runner to speak for it.
func (s *supervisor) end(attempt int, failure *job.Failure) {
	report := s.reports[attempt]
	report.Stage, report.Failure = job.StageEnded, cmp.Or(report.Failure, failure)
	report.Sequence++
	if err := s.state.SaveReport(attempt, report); err != nil {
		s.log.Warn("saving a report", "error", err)
	}
	s.record(map[int]job.Report{attempt: report})
}

func (s *supervisor) reconcile(ctx context.Context, assignments []wire.Assignment) {
	busy := s.dropUnwanted(assignments)
	for _, assignment := range assignments {
		report, begun := s.reports[assignment.Attempt]
		switch {
		case report.Stage == job.StageEnded:
		case begun && s.runner != nil:
			s.runner.assign(assignment)
			busy = busy || !report.Stage.Vacated() // one that is flushing does not hold up the next
		case assignment.Goal == wire.Prepare:
			if !busy {
				s.prepare(ctx, assignment)
			}
		case assignment.Goal == wire.Run:
			s.end(assignment.Attempt, job.NewFailure(job.FailureRunnerLost, "the node has no trace of the job's runner"))
		default:
			s.end(assignment.Attempt, nil)
		}
	}
}

// dropUnwanted removes the attempts that the server is done with, and reports whether one still runs.
func (s *supervisor) dropUnwanted(assignments []wire.Assignment) (busy bool) {
	for attempt, report := range maps.Clone(s.reports) {
		switch {
		case slices.ContainsFunc(assignments, func(a wire.Assignment) bool { return a.Attempt == attempt }):
		case report.Stage != job.StageEnded && s.runner != nil:
			orders := s.runner.sent[attempt].orders // its pins stay in force
			s.runner.assign(wire.Assignment{Key: wire.Key{Job: s.jobID, Attempt: attempt}, Goal: wire.Kill, Orders: orders})
			busy = busy || !report.Stage.Vacated()
		default:
			s.remove(s.state.Attempt(attempt))
			s.mu.Lock()
			delete(s.reports, attempt)
			s.mu.Unlock()
		}
	}
	return busy
}

// prepare passes an attempt to the runner, once the job's code is on the node and the runner is of this build.
func (s *supervisor) prepare(ctx context.Context, assignment wire.Assignment) {
	if s.downloadErr != nil {
		s.end(assignment.Attempt, job.NewFailure(job.FailureStart, "fetching the job's code: "+s.downloadErr.Error()))
		return
	}
	if digest := assignment.Spec.Bundle; digest != "" && !s.agent.bundles.has(digest) {
		if s.download == nil {
			s.download = s.agent.bundles.fetch(ctx, digest)
		}
		return
	}
	if s.makeWay() {
		return
	}
	if s.runner == nil {
		s.ownRunner = true
		if err := startRunner(s.agent.dir, s.jobID); err != nil {
			s.end(assignment.Attempt, job.NewFailure(job.FailureStart, "starting the job's runner: "+err.Error()))
			return
		}
	}
	s.record(map[int]job.Report{assignment.Attempt: {}})
	if s.runner == nil {
		s.attach(ctx) // ends the attempt if the runner dies at once
	}
	if s.runner != nil {
		s.runner.assign(assignment)
	}
}

// release sends the runner away and leaves nothing of it. The job's folder stays.
func (s *supervisor) release(ctx context.Context) {
	if s.runner != nil {
		s.runner.send(wire.ToRunner{Release: true})
		_ = s.runner.socket.SetReadDeadline(time.Now().Add(leavingTakes))
		for range s.runner.messages {
			continue // only its end matters
		}
		s.runner = nil
	}
	if ctx.Err() == nil && s.state.KillAll(ctx) == nil {
		s.remove(string(s.state))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.reports)
}

func (s *supervisor) remove(folder string) {
	if err := os.RemoveAll(folder); err != nil {
		s.log.Warn("cleaning up", "error", err)
	}
}
