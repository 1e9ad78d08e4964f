//go:build linux

package agents

import (
	"cmp"
	"fmt"

	"github.com/rankyard/rankyard/agents/runner"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// vintage is how a runner's build stands to its agent's.
type vintage int

const (
	current  vintage = iota
	outdated         // it serves the attempts that it has, but gets no more
	retiring         // it has been told to make way
	foreign          // the same, and nothing else that either says can be understood
)

// appraise looks at a runner's first message.
func (s *supervisor) appraise(first wire.FromRunner) {
	switch {
	case first.Foreign():
		s.vintage = foreign
		s.giveUpOn(first.Protocol)
	case s.ownRunner || first.Program == runner.Program():
		s.vintage = current
	default:
		s.vintage = outdated
	}
}

// giveUpOn fails a foreign runner's attempts at once, so that the other nodes stop too. They end when it has left.
func (s *supervisor) giveUpOn(protocol int) {
	failure := job.NewFailure(job.FailureRunnerLost, fmt.Sprintf(
		"the agent was replaced by one that cannot speak to the job's runner, which has protocol %d; the agent has %d to %d",
		protocol, wire.OldestRunnerProtocol, wire.RunnerProtocol))
	s.log.Warn("stopping a runner", "reason", failure.Message)
	reports := s.state.Reports()
	for attempt, report := range reports {
		if !report.Stage.Vacated() {
			report.Failure, report.Sequence = cmp.Or(report.Failure, failure), report.Sequence+1
			reports[attempt] = report
		}
	}
	s.record(reports)
	s.runner.send(wire.ToRunner{Retire: true})
}

// makeWay has an outdated runner store its saves and leave, and reports whether it is still there.
func (s *supervisor) makeWay() bool {
	if s.runner != nil && s.vintage == outdated {
		s.log.Info("replacing a runner of another build, once its saves are stored")
		s.runner.send(wire.ToRunner{Retire: true})
		s.vintage = retiring
	}
	return s.runner != nil && s.vintage != current
}
