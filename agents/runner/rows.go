//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rankyard/rankyard/agents/tensor"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// readRows answers wire.AskRows.
func (a *attempt) readRows(ctx context.Context, payload json.RawMessage) (any, error) {
	var query job.RowQuery
	if err := json.Unmarshal(payload, &query); err != nil {
		return nil, err
	}
	rows, err := a.plane.ReadRows(ctx, query)
	if errors.Is(err, tensor.ErrNotFound) {
		return nil, wire.Faultf(wire.FaultNotFound, "the job has no live tensor named %.200q; rankyard tensors list %s shows them", query.Name, a.Job)
	}
	return rows, err
}
