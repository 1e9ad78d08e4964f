//go:build linux

package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// method is what one runner can ask of another's folder, in JSON over HTTP.
type method[Request, Result any] string

type nothing struct{}

// Of any node.
const (
	callProbe  method[probe, probed]          = "probe"
	callJoin   method[session, []holding]     = "join"
	callGather method[header, gathered]       = "gather"
	callSeal   method[*stored.Manifest, bool] = "seal"
	callMirror method[mirrorOrder, nothing]   = "mirror"
	callWrite  method[writeOrder, nothing]    = "write"
	callSettle method[settlement, nothing]    = "settle"
)

// Of the lead.
const (
	callDecide   method[question, decision]   = "decide"
	callDue      method[question, bool]       = "due"
	callAwait    method[awaited, failures]    = "await"
	callExplain  method[nothing, string]      = "explain"
	callLatest   method[nothing, *latest]     = "latest"
	callHanded   method[int64, *candidate]    = "handed"
	callPing     method[nothing, nothing]     = "ping"
	callPreserve method[int, *job.Checkpoint] = "preserve"
)

func methods() map[string]handler {
	all := map[string]handler{}
	callProbe.serve(all, (*folder).probe)
	callJoin.serve(all, (*folder).join)
	callGather.serve(all, (*folder).gather)
	callSeal.serve(all, (*folder).seal)
	callMirror.serve(all, (*folder).mirror)
	callWrite.serve(all, (*folder).write)
	callSettle.serve(all, (*folder).settle)
	callDecide.serve(all, asLead((*lead).decide))
	callDue.serve(all, asLead((*lead).due))
	callAwait.serve(all, asLead((*lead).awaitSaves))
	callExplain.serve(all, asLead((*lead).explain))
	callLatest.serve(all, asLead((*lead).latest))
	callHanded.serve(all, asLead((*lead).handed))
	callPing.serve(all, asLead((*lead).ping))
	callPreserve.serve(all, asLead((*lead).preserve))
	return all
}

// errGone is the answer of a runner that no longer has the part in a folder that it was asked to play.
var errGone = fmt.Errorf("it has given the folder up: %w", peer.ErrUnreachable)

func asLead[Request, Result any](serve func(*lead, context.Context, Request) (Result, error)) func(*folder, context.Context, Request) (Result, error) {
	return func(f *folder, ctx context.Context, request Request) (result Result, err error) {
		var l *lead
		ready, cancelWait := context.WithTimeout(ctx, f.vault.config.Patience) // a node that has just joined may be quicker than its lead
		defer cancelWait()
		_ = f.Await(ready, func() bool {
			l = f.lead
			return l != nil || f.session.Lead != f.vault.config.Self
		})
		if l == nil {
			return result, errGone
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(l.ctx, func() { cancel(errGone) })()
		return serve(l, ctx, request)
	}
}

type handler struct {
	local  any // the function itself
	remote func(*folder, context.Context, io.Reader) (any, error)
}

func (m method[Request, Result]) serve(all map[string]handler, serve func(*folder, context.Context, Request) (Result, error)) {
	all[string(m)] = handler{serve, func(f *folder, ctx context.Context, body io.Reader) (any, error) {
		var request Request
		text, err := io.ReadAll(body) // to its end, or the server would not notice the caller leave
		if err = errors.Join(err, json.Unmarshal(text, &request)); err != nil {
			return nil, err
		}
		return serve(f, ctx, request)
	}}
}

// answer carries a result or an error, between runners and between ranks.
type answer[Result any] struct {
	Result  Result          `json:"result"`
	Failure *protocol.Error `json:"failure,omitempty"`
}

func (a answer[Result]) unpack() (Result, error) {
	if a.Failure != nil {
		return a.Result, a.Failure
	}
	return a.Result, nil
}

func (v *Vault) serveCall(w http.ResponseWriter, r *http.Request) {
	handler, known := v.methods[r.PathValue("method")]
	var result any
	err := errGone
	if f := v.folder(r.URL.Query().Get("folder")); f != nil && known {
		result, err = handler.remote(f, r.Context(), r.Body)
	}
	if errors.Is(err, errGone) {
		w.WriteHeader(http.StatusGone)
		return
	}
	_ = json.NewEncoder(w).Encode(answer[any]{result, forRank(err)}) // the caller notices
}

// call returns an error that wraps peer.ErrUnreachable only if it is that node which is gone.
func (m method[Request, Result]) call(ctx context.Context, f *folder, node stored.Peer, request Request) (result Result, err error) {
	v := f.vault
	if node == v.config.Self {
		result, err = v.methods[string(m)].local.(func(*folder, context.Context, Request) (Result, error))(f, ctx, request)
		if err != nil && !errors.Is(err, errGone) && ctx.Err() == nil {
			err = forRank(err)
		}
		return result, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	address := "http://" + node.Address + "/call/" + string(m) + "?folder=" + url.QueryEscape(f.key)
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	response, err := v.client.Do(outgoing)
	if err == nil {
		defer response.Body.Close()
		if body, err = io.ReadAll(response.Body); response.StatusCode == http.StatusGone {
			err = errGone
		}
	}
	var a answer[Result]
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	} else if err != nil {
		if wrapped, is := errors.AsType[*url.Error](err); is {
			err = wrapped.Err // the URL says nothing to a user
		}
		return result, fmt.Errorf("the runner on %s: %w", node.Node, err)
	}
	return a.unpack()
}

// each makes the call of all nodes at once, and returns their results and errors in the nodes' order.
func (m method[Request, Result]) each(ctx context.Context, f *folder, nodes []stored.Peer, request Request) ([]Result, []error) {
	results := make([]Result, len(nodes))
	return results, atOnce(len(nodes), func(i int) (err error) {
		results[i], err = m.call(ctx, f, nodes[i], request)
		return err
	})
}

func atOnce(count int, work func(i int) error) []error {
	errs := make([]error, count)
	var workers sync.WaitGroup
	for i := range count {
		workers.Go(func() { errs[i] = work(i) })
	}
	workers.Wait()
	return errs
}

func isUnreachable(err error) bool { return errors.Is(err, peer.ErrUnreachable) }

// forRank gives an error the cause by which an SDK picks its type.
func forRank(err error) *protocol.Error {
	if err == nil {
		return nil
	}
	cause := protocol.Invalid
	if known, is := errors.AsType[*protocol.Error](err); is {
		cause = known.Cause
	} else if stored.IsDamage(err) {
		cause = protocol.Corrupt
	} else if isUnreachable(err) {
		cause = protocol.PeerLost
	}
	return &protocol.Error{Cause: cause, Message: err.Error()}
}
