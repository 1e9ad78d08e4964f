//go:build linux

package dataplane

import (
	"context"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (c *connection) tensor(request protocol.TensorRequest) {
	c.requests.Go(func() {
		caller := c.newCaller("tensors", request.Timeout)
		result, err := c.plane.tensors.Serve(c.ctx, caller, request)
		caller.close()
		if err == nil && request.Step != nil {
			c.plane.traffic.tensor.count(caller.movedBytes())
		}
		c.answerJSON(result, err)
	})
}

func (c *connection) rows(call protocol.Rows) {
	c.requests.Go(func() {
		through := &conveyor{window: c.window, ctx: c.ctx}
		err := c.plane.tensors.Move(through, call)
		if err == nil {
			c.plane.traffic.tensor.count(through.movedBytes())
		}
		c.answer(err)
	})
}

// ReadRows reads some of a live tensor's rows, on whatever nodes they are.
func (p *Plane) ReadRows(ctx context.Context, query job.RowQuery) (job.TensorRows, error) {
	return p.tensors.Query(ctx, query)
}
