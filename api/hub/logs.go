package hub

import (
	"context"

	"github.com/rankyard/rankyard/agents/wire"
)

// storeLogs answers each batch once it is committed.
func (h *Hub) storeLogs(ctx context.Context, c *connection, batches <-chan *wire.Logs) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case batch := <-batches:
			stored, err := h.store.AppendLogs(ctx, c.node, *batch)
			if err != nil {
				return err
			}
			h.logLines.Add(float64(len(batch.Lines)))
			if err := c.Send(wire.FromServer{Stored: &stored}); err != nil {
				return err
			}
		}
	}
}
