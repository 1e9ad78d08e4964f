//go:build linux

package dataplane

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) checkpoint(request protocol.CheckpointRequest) {
	if c.plane.config.Checkpoints == nil {
		c.answer(errors.New("this runner keeps no checkpoints"))
		return
	}
	c.requests.Go(func() {
		caller := &caller{connection: c, conveyor: conveyor{window: c.window, ctx: c.ctx}, timeout: protocol.Duration(request.Timeout)}
		result, err := c.plane.config.Checkpoints.Serve(c.ctx, caller, request)
		caller.close()
		if buffer, is := result.(checkpoint.Buffer); is {
			c.answerWithDescriptor(protocol.AppendWords(nil, uint64(buffer.Bytes)), buffer.Descriptor)
			return
		}
		encoded, encodingErr := json.Marshal(result)
		c.answer(errors.Join(err, encodingErr), encoded)
	})
}

// caller is a checkpoint.Caller.
type caller struct {
	conveyor
	connection *connection
	timeout    time.Duration
}

func (c *caller) Index() int { return c.connection.rank }

// call makes a collective call on a group of the role's ranks that serves nothing else.
func (c *caller) call(signature collective.Signature, data collective.Bytes) error {
	p := c.connection.plane
	role := p.roleOf(c.Index())
	members := make([]int, role.Size)
	for rank := range members {
		members[rank] = role.First + rank
	}
	group, err := p.engine.Open("checkpoints", members)
	if err != nil {
		return err
	}
	signature.Bytes, signature.ItemBytes = len(data), max(signature.ItemBytes, 1)
	_, err = p.engine.Run(c.ctx, &collective.Call{Signature: signature, Group: group, Caller: c.Index(), In: data, Out: data, Timeout: c.timeout})
	return err
}

func (c *caller) Meet(label string) error {
	return c.call(collective.Signature{Operation: protocol.Barrier, Label: label}, nil)
}

func (c *caller) Share(bid uint8, data []byte) ([]byte, error) {
	// The largest of these words is the highest bid's, from the lowest rank, with the length of its data.
	const label, lastRank = "a step of Checkpoints", 1<<24 - 1
	var word uint64
	if bid > 0 {
		word = uint64(bid)<<56 | uint64(lastRank-c.connection.plane.config.Roster.Ranks[c.Index()].Rank)<<32 | uint64(len(data))
	}
	highest := protocol.AppendWords(nil, word)
	err := c.call(collective.Signature{Operation: protocol.AllReduce, Reduction: protocol.Max, Label: label, Type: "int64", ItemBytes: 8}, highest)
	winner := binary.LittleEndian.Uint64(highest)
	if err != nil || winner == 0 {
		return nil, err
	}
	if winner != word {
		data = make([]byte, uint32(winner))
	}
	err = c.call(collective.Signature{Operation: protocol.Broadcast, Peer: lastRank - int(winner>>32&lastRank), Label: label, Type: "uint8"}, data)
	if err != nil {
		return nil, err
	}
	return data, nil
}
