package collective

import (
	"bytes"
	"encoding/json"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// notice is what engines tell each other outside an operation's own steps. One
// field is set. It travels as a line of JSON, followed by an offer's content.
type notice struct {
	Watch    bool       `json:"watch,omitempty"` // tell me of your ranks' ends
	Departed *departure `json:"departed,omitempty"`
	Failed   *failure   `json:"failed,omitempty"`
	Query    *query     `json:"query,omitempty"`
	Offer    *offer     `json:"offer,omitempty"`
	Answer   *answer    `json:"answer,omitempty"`
	Withdraw *answer    `json:"withdraw,omitempty"`
}

type failure struct {
	Group, Number uint64
	Error         *protocol.Error
}

// query asks which of a node's ranks have made a call. The answer is posted to ReplyTo.
type query struct {
	Group, Number uint64
	ReplyTo       mesh.Tag
}

// Contexts of tags that belong to no group; a group's is a hash.
const queryContext, pairContext = 1, 2

// tell must not be called with mu held if the node may be this one.
func (e *Engine) tell(node int, n notice) {
	encoded, _ := json.Marshal(n) // plain data
	if encoded = append(encoded, '\n'); n.Offer != nil {
		encoded = append(encoded, n.Offer.data...)
	}
	e.mesh.Notify(node, mesh.Collectives, encoded)
}

// Message implements mesh.Handler.
func (e *Engine) Message(from int, payload []byte) {
	line, content, _ := bytes.Cut(payload, []byte("\n"))
	var n notice
	if json.Unmarshal(line, &n) != nil {
		return
	}
	switch {
	case n.Watch:
		e.addWatcher(from)
	case n.Departed != nil:
		e.recordDeparture(*n.Departed)
	case n.Failed != nil:
		e.recordFailure(*n.Failed)
	case n.Query != nil:
		arrived, _ := json.Marshal(e.arrivals(n.Query.Group, n.Query.Number))
		e.mesh.Post(from, n.Query.ReplyTo, arrived)
	case n.Offer != nil:
		n.Offer.data, n.Offer.node = content, from
		e.recordOffer(n.Offer)
	case n.Answer != nil:
		e.recordAnswer(*n.Answer)
	case n.Withdraw != nil:
		e.recordWithdrawal(*n.Withdraw)
	}
}
