//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rankyard/rankyard/agents/index"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// searchIndex answers wire.AskSearch.
func (a *attempt) searchIndex(ctx context.Context, payload json.RawMessage) (any, error) {
	var query job.IndexQuery
	if err := json.Unmarshal(payload, &query); err != nil {
		return nil, err
	}
	hits, err := a.plane.SearchIndex(ctx, query)
	if errors.Is(err, index.ErrNotFound) {
		return nil, wire.Faultf(wire.FaultNotFound, "%v; see: rankyard indexes list %s", err, a.Job)
	}
	return hits, err
}
