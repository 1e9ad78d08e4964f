//go:build linux

package dataplane

import (
	"errors"
	"time"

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
		asked := time.Now()
		result, err := service.Serve(c.ctx, caller, request)
		caller.close()
		c.noteProgress(request, time.Since(asked))
		if err == nil {
			c.countCheckpoint(request)
		}
		if buffer, is := result.(checkpoint.Buffer); is {
			c.answerWithDescriptor(protocol.AppendWords(nil, uint64(buffer.Bytes)), buffer.Descriptor)
			return
		}
		c.answerJSON(result, err)
	})
}

func (c *connection) noteProgress(request protocol.CheckpointRequest, took time.Duration) {
	switch progress := c.plane.config.Progress; {
	case progress == nil || request.Encoder:
	case request.Begin != nil:
		progress.Step(c.rank, request.Begin.Step)
	case request.Stage != nil:
		progress.Saving(c.rank, time.Duration(request.Stage.Blocked*float64(time.Second))+took)
	case request.Wait != nil:
		progress.Saving(c.rank, took)
	}
}

func (c *connection) countCheckpoint(request protocol.CheckpointRequest) {
	m := &c.plane.traffic.checkpoint
	if request.Encoder {
		m = &c.plane.traffic.index
	}
	if request.Stage != nil {
		m.count(bytesOf(request.Stage.Tensors))
	} else if request.Want != nil {
		m.count(bytesOf(request.Want.Tensors))
	}
}

// Served implements checkpoint.Caller.
func (c *caller) Served(entry protocol.StateTensor) (checkpoint.Rows, error) {
	return c.connection.plane.tensors.View(entry)
}
