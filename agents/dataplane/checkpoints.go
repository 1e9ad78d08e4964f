//go:build linux

package dataplane

import (
	"errors"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/index"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) checkpoint(request protocol.CheckpointRequest) {
	if c.plane.config.Checkpoints == nil {
		c.answer(errors.New("this runner keeps no checkpoints"))
		return
	}
	c.requests.Go(func() {
		caller, service := c.newCaller("checkpoints", request.Timeout), c.plane.config.Checkpoints
		if request.Encoder {
			caller.group, service = "an index's encoder", c.plane.indexes.Encoders
		}
		if request.Encoder && request.Open != nil {
			request.Open.Path = index.EncoderPath(request.Open.Path)
		}
		result, err := service.Serve(c.ctx, caller, request)
		caller.close()
		if buffer, is := result.(checkpoint.Buffer); is {
			c.answerWithDescriptor(protocol.AppendWords(nil, uint64(buffer.Bytes)), buffer.Descriptor)
			return
		}
		c.answerJSON(result, err)
	})
}

// Served implements checkpoint.Caller.
func (c *caller) Served(entry protocol.StateTensor) (checkpoint.Rows, error) {
	return c.connection.plane.tensors.View(entry)
}
