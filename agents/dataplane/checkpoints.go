//go:build linux

package dataplane

import (
	"errors"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) checkpoint(request protocol.CheckpointRequest) {
	if c.plane.config.Checkpoints == nil {
		c.answer(errors.New("this runner keeps no checkpoints"))
		return
	}
	c.requests.Go(func() {
		caller := c.newCaller("checkpoints", request.Timeout)
		result, err := c.plane.config.Checkpoints.Serve(c.ctx, caller, request)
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
