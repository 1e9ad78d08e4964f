//go:build linux

package shuffle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// crew is the ranks that take part in a round.
type crew struct {
	nodes []int  // their nodes' numbers in the roster
	seats []seat // by rank
	self  int    // this node's place in nodes
	local []int  // the ranks on this node
}

// seat is a rank's node, as a place in the crew's, and its place among that node's ranks.
type seat struct{ node, lane int }

// call is one rank's request.
type call struct {
	together.Caller
	service *Service
	ctx     context.Context
	request protocol.ShuffleRequest
	name    name
	crew    crew
	rank    int  // within the crew
	joined  bool // its round
}

func (s *Service) newCall(ctx context.Context, caller together.Caller, request protocol.ShuffleRequest) *call {
	role := s.roster.Ranks[caller.Index()].Role
	c := &call{Caller: caller, service: s, ctx: ctx, request: request, name: name{line{role, request.Line}, request.Round}}
	for index, rank := range s.roster.Ranks {
		_, isAlone := caller.(alone)
		if rank.Role != role || isAlone && index != caller.Index() {
			continue
		}
		next := seat{node: len(c.crew.nodes)}
		if last := len(c.crew.seats) - 1; last >= 0 && c.crew.nodes[next.node-1] == rank.Node {
			next = seat{next.node - 1, c.crew.seats[last].lane + 1}
		} else {
			c.crew.nodes = append(c.crew.nodes, rank.Node)
		}
		if index == caller.Index() {
			c.rank = len(c.crew.seats)
		}
		if rank.Node == s.roster.Self {
			c.crew.self, c.crew.local = next.node, append(c.crew.local, len(c.crew.seats))
		}
		c.crew.seats = append(c.crew.seats, next)
	}
	return c
}

// alone is a caller that is a crew by itself.
type alone struct{ together.Caller }

func (alone) Meet(string) error                          { return nil }
func (alone) Sum([]int64) error                          { return nil }
func (alone) Share(_ uint8, data []byte) ([]byte, error) { return data, nil }

func (c *call) byItself() *call {
	request := c.request
	request.Line = c.ownName().Line
	return c.service.newCall(c.ctx, alone{c.Caller}, request)
}

func (c *call) world() int { return len(c.crew.seats) }
func (c *call) lane() int  { return c.crew.seats[c.rank].lane }

// ownName is the round's name if it is this rank's alone.
func (c *call) ownName() name {
	return name{line{c.name.Role, fmt.Sprint(c.name.Line, " of rank ", c.rank)}, c.name.Round}
}

func (c *call) describe() string { return c.service.roster.Describe(c.Index()) }

// begin makes sure that no rank has a problem, and that all mean the same.
func (c *call) begin(label string, problem error) error {
	if c.request.Problem != "" {
		problem = errors.New(c.request.Problem)
	} else if problem == nil {
		problem = checkTuning(c.request.Tuning)
	}
	if problem != nil && c.world() > 1 {
		problem = fmt.Errorf("%w (on %s)", problem, c.describe())
	}
	if err := c.agree(problem); err != nil {
		return err
	}
	return c.Meet(fmt.Sprintf("%s, round %d, with in_flight=%d", label, c.name.Round, inFlight(c.request.Tuning)))
}

func (c *call) agree(problem error) error { return together.Agree(c, c.service.forRank(problem)) }

// gather returns each rank's numbers, one after another.
func (c *call) gather(own ...int64) ([][]int64, error) {
	all := make([]int64, c.world()*len(own))
	copy(all[c.rank*len(own):], own)
	err := c.Sum(all)
	return slices.Collect(slices.Chunk(all, len(own))), err
}

// forRank gives an error the cause by which an SDK picks its type.
func (s *Service) forRank(err error) *protocol.Error {
	if known, is := errors.AsType[*protocol.Error](err); is || err == nil {
		return known
	}
	if lost, is := errors.AsType[*mesh.LostError](err); is {
		return protocol.Errorf(protocol.PeerLost, "node %s is lost: %v", s.roster.Nodes[lost.Node].Name, lost.Cause)
	}
	if errors.Is(err, sorter.ErrCorrupt) {
		return protocol.Errorf(protocol.Corrupt, "%v", err)
	}
	return protocol.Errorf(protocol.Invalid, "%v", err)
}
