package hub

import (
	"context"
	"slices"

	"github.com/rankyard/rankyard/agents/wire"
)

// With this many waiting, a database that is slow for longer than an agent's patience does not yet silence its pongs.
const reportsWaiting = 8

// storeReports skips those that a later one has replaced while they waited, so a server that is behind catches up.
func (h *Hub) storeReports(ctx context.Context, c *connection, reports <-chan *wire.Report) error {
	for {
		var waiting []*wire.Report
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first := <-reports:
			waiting = append(waiting, first)
		}
		for range len(reports) {
			waiting = append(waiting, <-reports)
		}
		for i, report := range waiting {
			replaces := func(later *wire.Report) bool { return later.Key == report.Key && later.Sequence > report.Sequence }
			if slices.ContainsFunc(waiting[i+1:], replaces) {
				continue
			}
			if err := h.store.SaveReport(ctx, c.node, *report); err != nil {
				return err
			}
		}
	}
}
