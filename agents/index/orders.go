//go:build linux

package index

import (
	"errors"

	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

type nothing = struct{}

// order is a request between runners. It has one of the pointers.
type order struct {
	Index  string `json:"index"`
	Serial int64  `json:"serial,omitempty"`

	// To the coordinator.
	Join    *joining               `json:"join,omitempty"`
	Leave   *string                `json:"leave,omitempty"` // a role
	Handed  *handing               `json:"handed,omitempty"`
	Adopted *adoption              `json:"adopted,omitempty"`
	Restore *protocol.IndexRestore `json:"restore,omitempty"`
	Locate  *protocol.IndexSpec    `json:"locate,omitempty"`
	Release *nothing               `json:"release,omitempty"`
	Open    *protocol.IndexSpec    `json:"open,omitempty"`
	Next    *float64               `json:"next,omitempty"` // a time-out
	Publish *nothing               `json:"publish,omitempty"`

	// To any node.
	Prepare  *form                  `json:"prepare,omitempty"`
	Add      *int64                 `json:"add,omitempty"` // so many ids and then their stored vectors lie beside it
	Seal     *nothing               `json:"seal,omitempty"`
	Store    *storing               `json:"store,omitempty"`
	Load     *loading               `json:"load,omitempty"`
	Ready    *protocol.IndexVersion `json:"ready,omitempty"`
	Serve    *serving               `json:"serve,omitempty"`
	Retire   *nothing               `json:"retire,omitempty"` // all shards before the serial
	Drop     *nothing               `json:"drop,omitempty"`
	Trouble  *protocol.Error        `json:"trouble,omitempty"`
	Mentions *string                `json:"mentions,omitempty"` // by a role's checkpoints
	Search   *int64                 `json:"search,omitempty"`   // k; the queries lie beside it
	Fetch    *nothing               `json:"fetch,omitempty"`    // the ids lie beside it
	Dump     *[2]int64              `json:"dump,omitempty"`     // a range of the node's rows
}

// serving has no version after a load of a checkpoint that had none.
type serving struct{ Version *protocol.IndexVersion }

func ask[T any](s *Service, node int, o order) (T, error) {
	return errand.Ask[T](s.office, node, o, nil)
}
func askAll[T any](s *Service, o order) ([]T, error) { return errand.AskAll[T](s.office, o, nil) }

func tellAll(s *Service, o order) error {
	_, err := askAll[any](s, o)
	return err
}

func (s *Service) obey(e errand.Errand[order]) (any, error) {
	switch o, st := e.Order, s.stock(e.Order.Index); {
	case o.Prepare != nil:
		return nil, st.prepare(o.Serial, *o.Prepare)
	case o.Store != nil:
		return nil, st.archive.store(o.Serial, *o.Store)
	case o.Load != nil:
		return st.archive.load(o.Serial, *o.Load)
	case o.Ready != nil:
		st.Change(func() { st.ready = o.Ready })
	case o.Serve != nil:
		st.serve(o.Serial, o.Serve.Version)
	case o.Retire != nil:
		st.retire(o.Serial)
	case o.Drop != nil:
		st.drop(func(serial int64) bool { return serial == o.Serial })
	case o.Trouble != nil:
		st.Change(func() { st.trouble = o.Trouble })
	case o.Mentions != nil:
		return s.checkpoints.Mentions(s.office.Context(), *o.Mentions)
	case o.Add != nil, o.Seal != nil, o.Search != nil, o.Fetch != nil, o.Dump != nil:
		return st.shard(o.Serial).obey(o, e.Data)
	case s.roster.Self == coordinatorNode:
		return s.cycle(o.Index).obey(o)
	default:
		return nil, errors.New("this node is not the coordinator")
	}
	return nil, nil
}

func (h *shard) obey(o order, data []byte) (any, error) {
	switch {
	case h == nil:
		return nil, errGone
	case o.Add != nil:
		return nil, h.add(data[:8**o.Add], data[8**o.Add:])
	case o.Seal != nil:
		return h.seal()
	case o.Search != nil:
		return h.search(data, int(*o.Search))
	case o.Fetch != nil:
		return h.fetch(data)
	}
	return h.dump(o.Dump[0], o.Dump[1])
}

func (c *cycle) obey(o order) (any, error) {
	switch {
	case o.Join != nil:
		return nil, c.join(*o.Join)
	case o.Leave != nil:
		c.end(*o.Leave, protocol.Errorf(protocol.PeerLost, "the role %s has closed the index", *o.Leave), true)
	case o.Handed != nil:
		c.handed(o.Serial, *o.Handed)
	case o.Adopted != nil:
		c.adopted(o.Serial, *o.Adopted)
	case o.Restore != nil:
		return c.restore(o.Serial, *o.Restore)
	case o.Locate != nil:
		return c.locate(*o.Locate)
	case o.Release != nil:
		return nil, c.release()
	case o.Open != nil:
		return nil, c.open(*o.Open)
	case o.Next != nil:
		return c.next(protocol.Duration(*o.Next))
	case o.Publish != nil:
		return c.publish(o.Serial)
	}
	return nil, nil
}
