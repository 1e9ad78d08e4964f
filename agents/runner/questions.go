//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/rankyard/rankyard/agents/wire"
)

// answerer finds an answer's payload. It runs beside the runner's loop, so of the
// attempt it may use only what is fixed once the ranks have started.
type answerer func(a *attempt, ctx context.Context, payload json.RawMessage) (any, error)

var answerers = map[wire.QuestionKind]answerer{}

// inquiries are the server's questions that an attempt is working on.
type inquiries struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// takeQuestions comes after the data plane's start, so that the last question ends before the plane does.
func (a *attempt) takeQuestions() {
	a.inquiries = &inquiries{}
	a.inquiries.ctx, a.inquiries.stop = context.WithCancel(context.Background())
	a.held = append(a.held, a.inquiries)
}

func (i *inquiries) Close() error {
	i.stop()
	i.running.Wait()
	return nil
}

func (r *runner) answer(question wire.Question) {
	a, answer := r.current, wire.Answer{ID: question.ID}
	if !r.busy() || a.Attempt != question.Attempt || a.inquiries == nil {
		answer.Fault = wire.Faultf(wire.FaultAway, "attempt %d is not running there", question.Attempt)
		go r.link.reply(answer, question.Patience())
		return
	}
	a.inquiries.running.Go(func() {
		answer.Payload, answer.Fault = a.inquire(question)
		go r.link.reply(answer, question.Patience())
	})
}

func (a *attempt) inquire(question wire.Question) (json.RawMessage, *wire.Fault) {
	find := answerers[question.Kind]
	if find == nil {
		return nil, wire.Faultf(wire.FaultFailed, "the job was started by a release that cannot be asked for %s", question.Kind)
	}
	ctx, cancel := context.WithTimeout(a.inquiries.ctx, question.Timeout)
	defer cancel()
	var payload json.RawMessage
	found, err := find(a, ctx, question.Payload)
	if err == nil {
		payload, err = json.Marshal(found)
	}
	switch fault, worded := errors.AsType[*wire.Fault](err); {
	case len(payload) > wire.MaxPayloadBytes:
		return nil, wire.Faultf(wire.FaultInvalid, "the answer is too large; ask for less")
	case err == nil || worded:
		return payload, fault
	case a.inquiries.ctx.Err() != nil:
		return nil, wire.Faultf(wire.FaultFailed, "attempt %d has ended", a.Attempt)
	case ctx.Err() != nil:
		return nil, wire.Faultf(wire.FaultFailed, "%s had no answer after %s: %v", a.Node, question.Timeout, err)
	default:
		return nil, wire.Faultf(wire.FaultFailed, "%v", err)
	}
}
