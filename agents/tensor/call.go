//go:build linux

package tensor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Caller is a rank that makes a request.
type Caller interface {
	together.Caller
	Window
}

// call is one rank's request.
type call struct {
	Caller
	service *Service
	ctx     context.Context
	request protocol.TensorRequest
	self    roster.Rank
}

// Serve answers one request. Its result is for encoding as JSON.
func (s *Service) Serve(ctx context.Context, caller Caller, request protocol.TensorRequest) (any, error) {
	c := &call{caller, s, ctx, request, s.roster.Ranks[caller.Index()]}
	result, err := c.serve()
	if err != nil {
		return nil, s.office.Explain(err)
	}
	return result, nil
}

func (c *call) serve() (any, error) {
	switch s, request := c.service, c.request; {
	case request.Open != nil:
		return c.open(*request.Open)
	case request.Filled != nil:
		return nil, c.filled()
	case request.Attach != nil:
		return c.handOver(ask[grant](s, registrarNode, order{Claim: &claim{Name: *request.Attach, Ranks: []int{c.Index()}, Timeout: request.Timeout}}))
	case request.Describe != nil:
		t, err := s.table(request.Tensor)
		if err != nil {
			return nil, err
		}
		return t.describe(s.roster, c.Index()), nil
	case request.Release != nil:
		return nil, c.release(request.Tensor)
	case request.Delete != nil:
		return ask[any](s, registrarNode, order{Delete: &request.Tensor})
	case request.Meet != nil:
		return nil, c.Meet(*request.Meet)
	case request.Step != nil:
		return nil, c.step(*request.Step)
	case request.Load != nil:
		return nil, c.load(*request.Load)
	case request.Save != nil:
		return nil, c.save(*request.Save)
	}
	return nil, errors.New("the request is empty")
}

func (c *call) isFirstOnNode() bool {
	return c.self.Rank == 0 || c.service.roster.Ranks[c.Index()-1].Node != c.self.Node
}

// begin makes sure that no rank has a problem, and that all mean the same.
func (c *call) begin(label string, problem error) error {
	if c.request.Problem != "" {
		problem = errors.New(c.request.Problem)
	}
	if err := c.agree(problem); err != nil {
		return err
	}
	return c.Meet(label)
}

func (c *call) agree(problem error) error {
	if problem != nil && len(c.service.roster.Members(c.self.Role)) > 1 {
		problem = fmt.Errorf("%w (on %s)", problem, c.service.roster.Describe(c.Index()))
	}
	return together.Agree(c, c.service.office.Explain(problem))
}

// onFirstRank has the role's first rank do something, and gives all the outcome.
func onFirstRank[T any](c *call, work func() (T, error)) (T, error) {
	return together.OnFirst(c, c.self.Rank == 0, func() (T, *protocol.Error) {
		result, err := work()
		return result, c.service.office.Explain(err)
	})
}

func (c *call) open(open protocol.OpenTensor) (protocol.Tensor, error) {
	s := c.service
	l, err := s.plan(open, c.self.Role)
	placed := open.Partition.Bounds != nil || open.Partition.DGL != nil
	label := fmt.Sprintf("DistTensor(%s, name=%q, persistent=%t, filled=%t", arrayfile.Array{Type: open.Type, Shape: open.Shape}, open.Name, open.Persistent, open.Fills)
	if placed {
		bounds, _ := json.Marshal(l.Bounds) // plain data
		label += fmt.Sprintf(", partition=%.80s with checksum %x", bounds, xxhash.Sum64(bounds))
	}
	if err := c.begin(label+")", err); err != nil {
		return protocol.Tensor{}, err
	}
	return c.handOver(c.claimForRole(claim{
		Name: open.Name, Ranks: s.roster.Members(c.self.Role), Timeout: c.request.Timeout,
		Layout: &l, Placed: placed, Fills: open.Fills, Purpose: open.Purpose,
	}))
}

// claimForRole gives the holds back if the ranks cannot be told of them, since they would keep the name taken.
func (c *call) claimForRole(wanted claim) (grant, error) {
	var granted grant
	told, err := onFirstRank(c, func() (_ grant, err error) {
		granted, err = ask[grant](c.service, registrarNode, order{Claim: &wanted})
		return granted, err
	})
	if err != nil && granted.Layout.ID != 0 {
		for _, rank := range wanted.Ranks {
			_, _ = ask[any](c.service, registrarNode, order{Release: &hold{granted.Layout.ID, rank}}) // the first failure says more
		}
	}
	return told, err
}

func (c *call) handOver(g grant, err error) (protocol.Tensor, error) {
	if err == nil && c.ctx.Err() != nil { // nobody is left to take the hold
		err = errors.Join(c.ctx.Err(), c.release(g.Layout.ID))
	}
	if err != nil {
		return protocol.Tensor{}, err
	}
	described := g.Layout.describe(c.service.roster, c.Index())
	described.Unfilled = g.Unfilled
	return described, nil
}

func (c *call) release(id int64) error {
	_, err := ask[any](c.service, registrarNode, order{Release: &hold{id, c.Index()}})
	return err
}

// filled lets others attach, or if any rank has failed, deletes the tensor.
func (c *call) filled() error {
	if err := c.begin("the end of init_func", nil); err != nil {
		_, _ = ask[any](c.service, registrarNode, order{Delete: &c.request.Tensor}) // the first failure says more
		return err
	}
	_, err := onFirstRank(c, func() (any, error) { return ask[any](c.service, registrarNode, order{Filled: &c.request.Tensor}) })
	return err
}
