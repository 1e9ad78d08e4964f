//go:build linux

package agents

import (
	"context"

	"github.com/rankyard/rankyard/agents/wire"
)

// Further questions to a job wait their turn, which bounds the memory that answers take on a node.
const questionsAtOnce = 4

// relay puts the server's question to a runner. It says nothing after the time-out, which the server keeps too.
func (a *agent) relay(ctx context.Context, conn *serverConn, question wire.Question) {
	ctx, cancel := context.WithTimeout(ctx, question.Patience())
	defer cancel()
	answer := wire.Answer{ID: question.ID, Fault: wire.Faultf(wire.FaultAway, "the job has no runner on %s", a.Name)}
	if runner := a.runnerOf(question.Job); runner != nil {
		select {
		case runner.turns <- struct{}{}:
			defer func() { <-runner.turns }()
		case <-ctx.Done():
			return
		}
		answered := make(chan wire.Answer, 1)
		runner.asked.Store(question.ID, answered)
		defer runner.asked.Delete(question.ID)
		runner.send(wire.ToRunner{Question: &question})
		select {
		case answer = <-answered:
		case <-runner.ended:
		case <-ctx.Done():
			return
		}
	}
	_ = conn.Send(wire.FromAgent{Answer: &answer}) // the receiver notices a broken connection
}

// runnerOf returns the latest connection to a job's runner, which may have ended, or nil.
func (a *agent) runnerOf(jobID string) *runnerConn {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.supervisors[jobID]; s != nil {
		return s.latest.Load()
	}
	return nil
}
