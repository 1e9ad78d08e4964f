package collective

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// A send makes an offer to the receiver's node, where it waits for a matching
// receive. A small one carries its content and returns at once, for as long as the
// sender has no more than this unreceived. Any other returns when it has been received.
const eagerBytesPerRank = 1 << 20

// What an unreceived offer counts as, beyond its content.
const offerOverhead = 256

// route is the queue in which sends and receives match, in order.
type route struct {
	Group    uint64
	From, To int // roster indexes
	Tag      int64
}

type offer struct {
	ID uint64 // unique in the attempt
	route
	Signature
	Eager bool
	data  []byte
	node  int
}

// answer accepts an offer or, with an error, ends it from either side.
type answer struct {
	ID    uint64
	Error *protocol.Error
}

// party is a send or receive under way.
type party struct {
	call     *Call
	other    int // roster index
	abort    context.CancelCauseFunc
	matched  chan *offer
	offerID  uint64 // once there is one
	underWay bool   // the offer has met its receive
}

// pairs is guarded by the engine's mu.
type pairs struct {
	count     uint64
	parties   map[*party]bool
	offers    map[route][]*offer // that no receive has taken
	receivers map[route][]*party // that have no offer
	eager     map[uint64]*offer  // sent and not yet received, without their content
	eagerOwed map[int]int        // by sender
}

func newPairs() pairs {
	return pairs{
		parties: map[*party]bool{}, offers: map[route][]*offer{}, receivers: map[route][]*party{},
		eager: map[uint64]*offer{}, eagerOwed: map[int]int{},
	}
}

// settle gives an eager offer's share of the limit back to its sender.
func (p *pairs) settle(o *offer) {
	delete(p.eager, o.ID)
	if p.eagerOwed[o.From] -= o.Bytes + offerOverhead; p.eagerOwed[o.From] == 0 {
		delete(p.eagerOwed, o.From)
	}
}

func (e *Engine) pair(caller context.Context, call *Call) *protocol.Error {
	g := call.Group
	if call.Peer < 0 || call.Peer >= g.Size() {
		return protocol.Errorf(protocol.Invalid, "%s: a group of %d has no rank %d", call.Operation, g.Size(), call.Peer)
	}
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	p := &party{call: call, other: g.members[call.Peer], abort: abort, matched: make(chan *offer, 1)}
	defer context.AfterFunc(caller, func() { abort(e.abandonment(call)) })()
	defer time.AfterFunc(call.Timeout, func() {
		abort(protocol.Errorf(protocol.Timeout, "%s timed out after %s, waiting for %s", call.Signature, call.Timeout, e.name(g, call.Peer)))
	}).Stop()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.pairs.parties, p)
	}()
	half := e.receive
	if call.Operation == protocol.Send {
		half = e.send
	}
	if err := half(ctx, p); err != nil {
		return e.explain(err)
	}
	return nil
}

func (e *Engine) pipeFor(o *offer, node int) pipe {
	return pipe{e.mesh, node, mesh.Tag{Context: pairContext, Sequence: o.ID}}
}

func (e *Engine) send(ctx context.Context, p *party) (err error) {
	call, node := p.call, e.roster.Ranks[p.other].Node
	o := &offer{route: route{call.Group.ID(), call.Caller, p.other, call.Tag}, Signature: call.Signature}
	if lost := e.enterSender(p, o); lost != nil {
		return lost
	}
	sent := *o
	if o.Eager {
		if sent.data, err = call.In.Load(ctx, Span{Bytes: call.Bytes}); err == nil {
			e.tell(node, notice{Offer: &sent})
		} else {
			e.recordAnswer(answer{ID: o.ID}) // no other will come
		}
		return err
	}
	e.tell(node, notice{Offer: &sent})
	select {
	case <-p.matched:
		err = e.pipeFor(o, node).send(ctx, call.In, 0, call.Bytes)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		e.tell(node, notice{Withdraw: &answer{o.ID, e.explain(err)}})
		e.mesh.Forget(pairContext, o.ID)
	}
	return err
}

func (e *Engine) enterSender(p *party, o *offer) *protocol.Error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if lost := e.peerLost(p.call.Group, p.other); lost != nil {
		return lost
	}
	e.pairs.count++
	o.ID = e.pairs.count*uint64(len(e.roster.Nodes)) + uint64(e.roster.Self)
	owed := e.pairs.eagerOwed[o.From] + o.Bytes + offerOverhead
	if o.Eager = o.Bytes <= protocol.InlineBytes && owed <= eagerBytesPerRank; o.Eager {
		e.pairs.eager[o.ID], e.pairs.eagerOwed[o.From] = o, owed
	} else {
		p.offerID, e.pairs.parties[p] = o.ID, true
	}
	return nil
}

func (e *Engine) receive(ctx context.Context, p *party) (err error) {
	call := p.call
	o, err := e.awaitOffer(ctx, p, route{call.Group.ID(), p.other, call.Caller, call.Tag})
	if err != nil {
		return err
	}
	if o.Type != call.Type || o.Bytes != call.Bytes {
		err = protocol.Errorf(protocol.Mismatch, "the ranks disagree: %s sent %s, and %s expected %s",
			e.name(call.Group, call.Peer), o.content(), e.name(call.Group, call.Group.rankOf[call.Caller]), call.content())
	} else {
		e.tell(o.node, notice{Answer: &answer{ID: o.ID}})
		if o.Eager {
			return store(ctx, call.Out, Span{Bytes: call.Bytes}, o.data)
		}
		err = e.pipeFor(o, o.node).receive(ctx, call.Out, 0, call.Bytes)
	}
	if err != nil {
		e.tell(o.node, notice{Answer: &answer{o.ID, e.explain(err)}})
	}
	return err
}

// awaitOffer takes nothing if it fails, so a receive that timed out can be tried again.
func (e *Engine) awaitOffer(ctx context.Context, p *party, r route) (*offer, error) {
	e.mu.Lock()
	e.pairs.parties[p] = true
	e.pairs.receivers[r] = append(e.pairs.receivers[r], p)
	e.match(r)
	e.reconsiderPair(p)
	e.mu.Unlock()
	select {
	case o := <-p.matched:
		return o, nil
	case <-ctx.Done():
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if p.underWay {
		return <-p.matched, nil
	}
	removeFrom(e.pairs.receivers, r, func(other *party) bool { return other == p })
	return nil, context.Cause(ctx)
}

func removeFrom[T any](queues map[route][]T, r route, which func(T) bool) {
	if queues[r] = slices.DeleteFunc(queues[r], which); len(queues[r]) == 0 {
		delete(queues, r)
	}
}

// match wants mu held.
func (e *Engine) match(r route) {
	if len(e.pairs.offers[r]) == 0 || len(e.pairs.receivers[r]) == 0 {
		return
	}
	o, p := e.pairs.offers[r][0], e.pairs.receivers[r][0]
	removeFrom(e.pairs.offers, r, func(other *offer) bool { return other == o })
	removeFrom(e.pairs.receivers, r, func(other *party) bool { return other == p })
	p.offerID, p.underWay = o.ID, true
	p.matched <- o
}

func (e *Engine) recordOffer(o *offer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, gone := e.gone[o.To]; gone {
		return
	}
	e.pairs.offers[o.route] = append(e.pairs.offers[o.route], o)
	e.match(o.route)
}

func (e *Engine) recordAnswer(a answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if o := e.pairs.eager[a.ID]; o != nil {
		e.pairs.settle(o)
	} else if p := e.partyTo(a.ID, protocol.Send); p != nil && a.Error != nil {
		p.abort(a.Error)
	} else if p != nil {
		p.underWay = true
		p.matched <- nil
	}
}

func (e *Engine) recordWithdrawal(a answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.partyTo(a.ID, protocol.Receive); p != nil {
		p.abort(a.Error)
		return
	}
	for r := range e.pairs.offers {
		removeFrom(e.pairs.offers, r, func(o *offer) bool { return o.ID == a.ID })
	}
}

func (e *Engine) partyTo(offerID uint64, operation protocol.Operation) *party {
	for p := range e.pairs.parties {
		if p.offerID == offerID && p.call.Operation == operation {
			return p
		}
	}
	return nil
}

func (e *Engine) reconsiderPairs() {
	for p := range e.pairs.parties {
		e.reconsiderPair(p)
	}
	unreachable := func(rank int) bool {
		_, gone := e.gone[rank]
		return gone || e.lost[e.roster.Ranks[rank].Node] != nil
	}
	for _, o := range e.pairs.eager {
		if unreachable(o.To) {
			e.pairs.settle(o)
		}
	}
	maps.DeleteFunc(e.pairs.offers, func(r route, _ []*offer) bool { return unreachable(r.To) })
}

// reconsiderPair leaves a transfer that is under way to its two ends: the other may
// have exited because its half is done, and says so itself if it is not. The mesh
// ends a transfer that still needs a lost node.
func (e *Engine) reconsiderPair(p *party) {
	if lost := e.peerLost(p.call.Group, p.other); lost != nil && (!p.underWay || e.lost[e.roster.Self] != nil) {
		p.abort(lost)
	}
}
