//go:build linux

package index

import (
	"cmp"
	"errors"
	"math"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// gaveUp is the bid of a node that has failed, and will share no more.
const gaveUp = math.MaxUint8

var errColleague = protocol.Errorf(protocol.PeerLost, "another node has failed")

// colleague is a node in the place of a rank, for a checkpoint.Caller. Its input and output is a shard.
type colleague struct {
	*shard
	service  *Service
	sequence uint64
	step     uint64
}

func (c *colleague) Index() int { return c.service.roster.Self }

// Meet has no labels to compare, since all nodes obey one order.
func (c *colleague) Meet(string) error {
	_, err := c.Share(0, nil)
	return err
}

func (*colleague) Sum([]int64) error { return errors.ErrUnsupported }

func (*colleague) Served(protocol.StateTensor) (checkpoint.Rows, error) {
	return nil, errors.ErrUnsupported
}

// Share sends each bid, and any data after it, to the first node, which passes the highest on.
func (c *colleague) Share(bid uint8, data []byte) ([]byte, error) {
	if len(data) >= mesh.MaxPayload {
		return nil, errors.New("the version's manifest is too large")
	}
	best, err := c.exchange(append([]byte{bid}, data...))
	switch {
	case err != nil:
		return nil, c.service.office.Explain(err)
	case best[0] == gaveUp:
		return nil, errColleague
	case best[0] == 0:
		return nil, nil
	}
	return best[1:], nil
}

func (c *colleague) exchange(own []byte) (best []byte, err error) {
	s := c.service
	c.step++
	tag, best := s.office.Tag(c.sequence, c.step), own
	if c.Index() != coordinatorNode {
		c.post(own)
		return s.mesh.Take(s.office.Context(), coordinatorNode, tag)
	}
	for node := coordinatorNode + 1; node < len(s.roster.Nodes); node++ {
		theirs, lost := s.mesh.Take(s.office.Context(), node, tag)
		if err = cmp.Or(err, lost); lost != nil {
			theirs = []byte{gaveUp}
		}
		if theirs[0] > best[0] {
			best = theirs
		}
	}
	c.post(best)
	return best, err
}

// post sends to the first node, or from there to all others.
func (c *colleague) post(message []byte) {
	s := c.service
	for node := range s.roster.Nodes {
		if (node == coordinatorNode) != (c.Index() == coordinatorNode) {
			s.mesh.Post(node, s.office.Tag(c.sequence, c.step), message)
		}
	}
}

// leaveAfter keeps the others from waiting for a node that has failed.
func (c *colleague) leaveAfter(err error) {
	if c.step++; err != nil {
		c.post([]byte{gaveUp})
	}
}
