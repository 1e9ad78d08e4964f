//go:build linux

package agents

import (
	"context"
	"encoding/json"

	"github.com/rankyard/rankyard/agents/wire"
)

// Further questions to a job wait their turn, which bounds the memory that answers take on a node.
const questionsAtOnce = 4

// answer replies to the server's question. It says nothing after the time-out, which the server keeps too.
func (a *agent) answer(ctx context.Context, conn *serverConn, question wire.Question) {
	awaited, cancel := context.WithTimeout(ctx, question.Patience())
	defer cancel()
	answer := wire.Answer{ID: question.ID}
	if question.Kind == wire.AskTunnel {
		answer.Fault = a.openTunnel(ctx, question)
	} else {
		answer.Payload, answer.Fault = a.ask(awaited, a.runnerOf(question.Job), question)
	}
	if awaited.Err() == nil {
		_ = conn.Send(wire.FromAgent{Answer: &answer}) // the receiver notices a broken connection
	}
}

// ask puts a question to a runner, which may be nil.
func (a *agent) ask(ctx context.Context, runner *runnerConn, question wire.Question) (json.RawMessage, *wire.Fault) {
	away := wire.Faultf(wire.FaultAway, "the job has no runner on %s", a.Name)
	silent := wire.Faultf(wire.FaultAway, "the job's runner on %s does not answer", a.Name)
	if runner == nil {
		return nil, away
	}
	select {
	case runner.turns <- struct{}{}:
		defer func() { <-runner.turns }()
	case <-ctx.Done():
		return nil, silent
	}
	answered := make(chan wire.Answer, 1)
	runner.asked.Store(question.ID, answered)
	defer runner.asked.Delete(question.ID)
	runner.send(wire.ToRunner{Question: &question})
	select {
	case answer := <-answered:
		return answer.Payload, answer.Fault
	case <-runner.ended:
		return nil, away
	case <-ctx.Done():
		return nil, silent
	}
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
