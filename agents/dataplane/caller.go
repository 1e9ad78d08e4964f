//go:build linux

package dataplane

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// caller is a together.Caller.
type caller struct {
	conveyor
	connection *connection
	calls      context.Context // ending it abandons a call of the group
	group      string          // the name of a group of the role's ranks that serves nothing else
	timeout    time.Duration
}

func (c *connection) newCaller(group string, timeout float64) *caller {
	return &caller{conveyor: conveyor{window: c.window, ctx: c.ctx}, connection: c, calls: c.ctx, group: group, timeout: protocol.Duration(timeout)}
}

func (c *caller) Index() int { return c.connection.rank }

func (c *caller) call(signature collective.Signature, data collective.Bytes) error {
	p := c.connection.plane
	role := p.roleOf(c.Index())
	members := make([]int, role.Size)
	for rank := range members {
		members[rank] = role.First + rank
	}
	group, err := p.engine.Open(c.group, members)
	if err != nil {
		return err
	}
	signature.Bytes, signature.ItemBytes = len(data), max(signature.ItemBytes, 1)
	_, err = p.engine.Run(c.calls, &collective.Call{Signature: signature, Group: group, Caller: c.Index(), In: data, Out: data, Timeout: c.timeout})
	return err
}

func (c *caller) Meet(label string) error {
	return c.call(collective.Signature{Operation: protocol.Barrier, Label: label}, nil)
}

func (c *caller) Share(bid uint8, data []byte) ([]byte, error) {
	// The largest of these words is the highest bid's, from the lowest rank, with the length of its data.
	const lastRank = 1<<24 - 1
	var word uint64
	if bid > 0 {
		word = uint64(bid)<<56 | uint64(lastRank-c.connection.plane.config.Roster.Ranks[c.Index()].Rank)<<32 | uint64(len(data))
	}
	highest := protocol.AppendWords(nil, word)
	err := c.call(collective.Signature{Operation: protocol.AllReduce, Reduction: protocol.Max, Label: c.group, Type: "int64", ItemBytes: 8}, highest)
	winner := binary.LittleEndian.Uint64(highest)
	if err != nil || winner == 0 {
		return nil, err
	}
	if winner != word {
		data = make([]byte, uint32(winner))
	}
	err = c.call(collective.Signature{Operation: protocol.Broadcast, Peer: lastRank - int(winner>>32&lastRank), Label: c.group, Type: "uint8"}, data)
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (c *caller) Sum(numbers []int64) error { return c.reduce(protocol.Sum, numbers) }
func (c *caller) Max(numbers []int64) error { return c.reduce(protocol.Max, numbers) }

func (c *caller) reduce(how protocol.Reduction, numbers []int64) error {
	return c.call(collective.Signature{Operation: protocol.AllReduce, Reduction: how, Label: c.group, Type: "int64", ItemBytes: 8}, memory.As[byte](numbers))
}
