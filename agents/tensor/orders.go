//go:build linux

package tensor

import (
	"errors"

	"github.com/rankyard/rankyard/agents/errand"
)

// order is a request between runners. It has one of the pointers.
type order struct {
	// To the registrar.
	Claim   *claim `json:"claim,omitempty"` // gives grant
	Filled  *int64 `json:"filled,omitempty"`
	Release *hold  `json:"release,omitempty"`
	Delete  *int64 `json:"delete,omitempty"`

	// To any node.
	Rows    *rowsOrder `json:"rows,omitempty"`
	Measure *struct{}  `json:"measure,omitempty"` // gives room
	Install *layout    `json:"install,omitempty"`
	Free    *int64     `json:"free,omitempty"`
	Still   *stilling  `json:"still,omitempty"`
	Update  *update    `json:"update,omitempty"`
}

func ask[T any](s *Service, node int, o order) (T, error) {
	return errand.Ask[T](s.office, node, o, nil)
}
func askAll[T any](s *Service, o order) ([]T, error) { return errand.AskAll[T](s.office, o, nil) }

func (s *Service) obey(e errand.Errand[order]) (any, error) {
	o := e.Order
	switch {
	case o.Rows != nil:
		return nil, s.serveRows(e)
	case o.Measure != nil:
		return measure(), nil
	case o.Install != nil:
		return nil, s.install(*o.Install)
	case o.Free != nil:
		s.free(*o.Free)
		return nil, nil
	case o.Still != nil:
		t, err := s.table(o.Still.Tensor)
		if err == nil {
			t.shard.keepStill(o.Still.Change)
		}
		return nil, err
	case o.Update != nil:
		return nil, s.update(*o.Update)
	case s.registrar != nil:
		return s.registrar.obey(o)
	}
	return nil, errors.New("this node is not the registrar")
}
