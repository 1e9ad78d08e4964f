//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// answerer finds an answer's payload. It runs beside the runner's loop, also while the
// attempt ends, so it may use only what is fixed once the ranks have started.
type answerer func(a *attempt, ctx context.Context, payload json.RawMessage) (any, error)

var answerers = map[wire.QuestionKind]answerer{
	wire.AskRows:   (*attempt).readRows,
	wire.AskStacks: (*attempt).readStacks,
	wire.AskSearch: (*attempt).searchIndex,

	wire.AskSurroundings: (*attempt).describeSurroundings,
}

// answer never holds up the loop, and replies by the time-out even if the answerer is stuck.
func (r *runner) answer(question wire.Question) {
	found := make(chan wire.Answer, 1)
	ctx, cancel := context.WithTimeout(context.Background(), question.Timeout)
	if a := r.current; r.busy() && a.Attempt == question.Attempt && a.plane != nil {
		go func() { found <- a.inquire(ctx, question) }()
	} else {
		found <- wire.Answer{Fault: wire.Faultf(wire.FaultAway, "attempt %d is not running there", question.Attempt)}
	}
	go func() {
		defer cancel()
		var answer wire.Answer
		select {
		case answer = <-found:
		case <-ctx.Done():
			answer.Fault = wire.Faultf(wire.FaultFailed, "the job's runners found no answer within %s; one of its nodes may be cut off", question.Timeout)
		}
		answer.ID = question.ID
		r.link.reply(answer, question.Patience())
	}()
}

func (a *attempt) inquire(ctx context.Context, question wire.Question) wire.Answer {
	find := answerers[question.Kind]
	if find == nil {
		return wire.Answer{Fault: wire.Faultf(wire.FaultFailed, "the job was started by a release that cannot be asked for %s", question.Kind)}
	}
	var payload json.RawMessage
	found, err := find(a, ctx, question.Payload)
	if err == nil {
		payload, err = json.Marshal(found)
	}
	refusal, refused := errors.AsType[*protocol.Error](err)
	switch fault, worded := errors.AsType[*wire.Fault](err); {
	case worded:
		return wire.Answer{Fault: fault}
	case refused && refusal.Cause == protocol.Invalid:
		return wire.Answer{Fault: wire.Faultf(wire.FaultInvalid, "%v", err)}
	case err != nil:
		return wire.Answer{Fault: wire.Faultf(wire.FaultFailed, "%v", err)}
	case len(payload) > wire.MaxPayloadBytes:
		return wire.Answer{Fault: wire.Faultf(wire.FaultInvalid, "the answer is too large; ask for less")}
	default:
		return wire.Answer{Payload: payload}
	}
}
