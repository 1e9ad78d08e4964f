//go:build linux

package tensor

import (
	"cmp"
	"encoding/json"
	"errors"
	"sync"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// The first byte of a message.
const (
	kindOrder = '{'
	kindRows  = 'r'
)

// tagContext keeps the service's tags apart from the collectives' 1 and 2, and from those that are hashes.
const tagContext = 3

// order is any request between runners but that for rows. It has one of the pointers.
type order struct {
	Sequence uint64 `json:"sequence"`

	// To the registrar.
	Claim   *claim `json:"claim,omitempty"` // gives grant
	Filled  *int64 `json:"filled,omitempty"`
	Release *hold  `json:"release,omitempty"`
	Delete  *int64 `json:"delete,omitempty"`
	Depart  *int   `json:"depart,omitempty"`

	// To any node.
	Measure *struct{} `json:"measure,omitempty"` // gives room
	Install *layout   `json:"install,omitempty"`
	Free    *int64    `json:"free,omitempty"`
	Update  *update   `json:"update,omitempty"`
}

type reply[T any] struct {
	Result  T               `json:"result"`
	Failure *protocol.Error `json:"failure,omitempty"`
}

// nextSequence is unique among all nodes.
func (s *Service) nextSequence() uint64 { return uint64(s.roster.Self)<<48 | s.exchanges.Add(1) }

func tagOf(sequence uint64, offset int64) mesh.Tag {
	return mesh.Tag{Context: tagContext, Sequence: sequence, Step: uint64(offset)}
}

// ask returns when the node has obeyed, or is lost.
func ask[T any](s *Service, node int, o order) (result T, err error) {
	o.Sequence = s.nextSequence()
	encoded, err := json.Marshal(o)
	if err != nil {
		return result, err
	}
	s.mesh.Notify(node, mesh.Tensors, encoded)
	return awaitReply[T](s, node, o.Sequence)
}

// askAll returns each node's result, and the first failure.
func askAll[T any](s *Service, o order) ([]T, error) {
	results, failures := make([]T, len(s.roster.Nodes)), make([]error, len(s.roster.Nodes))
	var asking sync.WaitGroup
	for node := range results {
		asking.Go(func() { results[node], failures[node] = ask[T](s, node, o) })
	}
	asking.Wait()
	return results, cmp.Or(failures...)
}

func awaitReply[T any](s *Service, node int, sequence uint64) (T, error) {
	var r reply[T]
	encoded, err := s.mesh.Take(s.ctx, node, tagOf(sequence, 0))
	if err == nil {
		err = json.Unmarshal(encoded, &r)
	}
	if r.Failure != nil {
		err = r.Failure
	}
	return r.Result, err
}

func (s *Service) reply(node int, sequence uint64, result any, err error) {
	encoded, _ := json.Marshal(reply[any]{result, s.forRank(err)}) // plain data
	s.mesh.Post(node, tagOf(sequence, 0), encoded)
}

// Message implements mesh.Handler.
func (s *Service) Message(from int, payload []byte) {
	var o order
	switch {
	case len(payload) == 0:
	case payload[0] == kindRows:
		s.spawn(func() { s.serveRows(from, payload) })
	case payload[0] == kindOrder && json.Unmarshal(payload, &o) == nil:
		s.spawn(func() {
			result, err := s.obey(o)
			s.reply(from, o.Sequence, result, err)
		})
	}
}

func (s *Service) obey(o order) (any, error) {
	switch {
	case o.Measure != nil:
		return measure(), nil
	case o.Install != nil:
		return nil, s.install(*o.Install)
	case o.Free != nil:
		s.free(*o.Free)
		return nil, nil
	case o.Update != nil:
		return nil, s.update(*o.Update)
	case s.registrar != nil:
		return s.registrar.obey(o)
	}
	return nil, errors.New("this node is not the registrar")
}
