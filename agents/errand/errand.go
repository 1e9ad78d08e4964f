// Package errand lets one of a runner's services have its counterparts on other nodes do things, and hear how they went.
//
// An errand cannot be called back. Waiting for it ends only with its reply, the node's loss, or the attempt.
package errand

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Errand is an order, which travels as JSON, with any bytes beside it. Both fit into one of the mesh's messages.
type Errand[Order any] struct {
	From     int    `json:"-"`
	Sequence uint64 `json:"sequence"` // unique in the attempt
	Order    Order  `json:"order"`
	Data     []byte `json:"-"`
}

// Office sends and takes one service's errands on one node.
type Office[Order any] struct {
	// OnLoss may be set before the mesh starts, and is told of each node that is lost.
	OnLoss func(*protocol.Error)

	mesh    *mesh.Mesh
	service mesh.Service
	roster  roster.Roster
	obey    func(Errand[Order]) (any, error)
	sent    atomic.Uint64
	ctx     context.Context
	stop    context.CancelCauseFunc

	starting sync.Mutex // orders the start of goroutines with Close
	running  sync.WaitGroup
}

// Open makes an office the mesh's handler for a service. Each errand is obeyed on a goroutine
// of its own. A result of []byte travels as it is, and any other as JSON.
func Open[Order any](m *mesh.Mesh, service mesh.Service, r roster.Roster, obey func(Errand[Order]) (any, error)) *Office[Order] {
	o := &Office[Order]{mesh: m, service: service, roster: r, obey: obey}
	o.ctx, o.stop = context.WithCancelCause(context.Background())
	m.Handle(service, o)
	return o
}

// Context ends when the office is closed.
func (o *Office[Order]) Context() context.Context { return o.ctx }

// Go starts work that Close waits for, unless that has been called.
func (o *Office[Order]) Go(work func()) {
	o.starting.Lock()
	defer o.starting.Unlock()
	if o.ctx.Err() == nil {
		o.running.Go(work)
	}
}

// Close ends all waits.
func (o *Office[Order]) Close() {
	o.starting.Lock()
	o.stop(protocol.Errorf(protocol.PeerLost, "%v", mesh.ErrClosed))
	o.starting.Unlock()
	o.running.Wait()
}

// Tag is for a message that belongs to an errand. Its reply is posted with step 0.
func (o *Office[Order]) Tag(sequence, step uint64) mesh.Tag {
	return mesh.Tag{Context: 1<<8 | uint64(o.service), Sequence: sequence, Step: step}
}

// NextSequence returns a number that no errand has.
func (o *Office[Order]) NextSequence() uint64 { return uint64(o.roster.Self)<<40 | o.sent.Add(1) }

// Send starts an errand, whose reply must be awaited.
func (o *Office[Order]) Send(node int, order Order, data []byte) (sequence uint64) {
	sequence = o.NextSequence()
	o.mesh.Notify(node, o.service, pack(Errand[Order]{Sequence: sequence, Order: order}, data))
	return sequence
}

// pack relies on JSON having no raw line break.
func pack(head any, data []byte) []byte {
	encoded, _ := json.Marshal(head) // plain data
	return append(append(encoded, '\n'), data...)
}

func unpack(payload []byte, head any) (data []byte, err error) {
	encoded, data, _ := bytes.Cut(payload, []byte{'\n'})
	return bytes.Clone(data), json.Unmarshal(encoded, head) // a copy is aligned for numbers
}

type reply[Result any] struct {
	Result  Result          `json:"result"`
	Failure *protocol.Error `json:"failure,omitempty"`
}

// Await returns an errand's result.
func Await[Result, Order any](o *Office[Order], node int, sequence uint64) (result Result, err error) {
	payload, err := o.mesh.Take(o.ctx, node, o.Tag(sequence, 0))
	if err != nil {
		return result, o.Explain(err)
	}
	var r reply[Result]
	data, err := unpack(payload, &r)
	if raw, is := any(&r.Result).(*[]byte); is {
		*raw = data
	}
	if r.Failure != nil {
		err = r.Failure
	}
	return r.Result, err
}

// Ask is Send and Await.
func Ask[Result, Order any](o *Office[Order], node int, order Order, data []byte) (Result, error) {
	return Await[Result](o, node, o.Send(node, order, data))
}

// AskAll returns each node's result, and the first failure.
func AskAll[Result, Order any](o *Office[Order], order Order, data []byte) ([]Result, error) {
	sequences := make([]uint64, len(o.roster.Nodes))
	for node := range sequences {
		sequences[node] = o.Send(node, order, data)
	}
	results, failures := make([]Result, len(sequences)), make([]error, len(sequences))
	for node, sequence := range sequences {
		results[node], failures[node] = Await[Result](o, node, sequence)
	}
	return results, cmp.Or(failures...)
}

// Message implements mesh.Handler.
func (o *Office[Order]) Message(from int, payload []byte) {
	o.Go(func() {
		e := Errand[Order]{From: from}
		var result any
		var err error
		if e.Data, err = unpack(payload, &e); err == nil {
			result, err = o.obey(e)
		}
		data, isRaw := result.([]byte)
		if isRaw {
			result = nil
		}
		o.mesh.Post(from, o.Tag(e.Sequence, 0), pack(reply[any]{result, o.Explain(err)}, data))
	})
}

// NodeLost implements mesh.Handler. Whatever waits for a reply is told by the mesh itself.
func (o *Office[Order]) NodeLost(node int, cause error) {
	if o.OnLoss != nil {
		o.OnLoss(o.Explain(&mesh.LostError{Node: node, Cause: cause}))
	}
}

// Explain gives an error the cause by which an SDK picks its type.
func (o *Office[Order]) Explain(err error) *protocol.Error {
	if err == nil {
		return nil
	}
	if lost, is := errors.AsType[*mesh.LostError](err); is {
		return protocol.Errorf(protocol.PeerLost, "node %s is lost: %v", o.roster.Nodes[lost.Node].Name, lost.Cause)
	}
	cause := protocol.Invalid
	if known, is := errors.AsType[*protocol.Error](err); is {
		cause = known.Cause
	}
	return protocol.Errorf(cause, "%v", err)
}
