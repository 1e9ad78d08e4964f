//go:build linux

package dataplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankyard/rankyard/agents/index"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

var errNoIndexes = errors.New("this runner keeps no indexes")

func (c *caller) inGroup(group string) index.Caller {
	c.group = group
	return c
}

func (c *connection) index(request protocol.IndexRequest) {
	if c.plane.indexes == nil {
		c.answer(errNoIndexes)
		return
	}
	c.requests.Go(func() {
		caller := c.newCaller("", request.Timeout)
		result, err := c.plane.indexes.Serve(c.ctx, c.rank, caller.inGroup, request)
		caller.close()
		if moved := caller.movedBytes(); err == nil && moved > 0 {
			c.plane.traffic.index.count(moved)
		}
		c.answerJSON(result, err)
	})
}

// poll runs right here, as a small collective does.
func (c *connection) poll(poll protocol.Poll) {
	var more bool
	err := errNoIndexes
	if c.plane.indexes != nil {
		more, err = c.plane.indexes.Poll(c.ctx, c.rank, c.newCaller("", poll.Timeout).inGroup, poll)
	}
	answer := make([]byte, 8)
	if more {
		answer[0] = 1
	}
	c.answer(err, answer)
}

// SearchIndex searches the version that an index is serving.
func (p *Plane) SearchIndex(ctx context.Context, query job.IndexQuery) (job.IndexHits, error) {
	if p.indexes == nil {
		return job.IndexHits{}, fmt.Errorf("%w: %w", index.ErrNotFound, errNoIndexes)
	}
	return p.indexes.Query(ctx, query)
}
