package hub

import (
	"context"
	"time"

	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/wake"
)

const loadGathering = time.Second

// storeLoads writes the loads that have arrived, in one statement for all, until ctx ends.
func (h *Hub) storeLoads(ctx context.Context) {
	for wake.Sleep(ctx, loadGathering) {
		loads := map[string]node.Load{}
		h.mu.Lock()
		for id, c := range h.connections {
			if load := c.load.Swap(nil); load != nil {
				loads[id] = *load
			}
		}
		h.mu.Unlock()
		if len(loads) > 0 {
			_ = h.store.SaveLoads(ctx, loads) // newer ones follow, and the worker reports that the database is away
		}
	}
}
