package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/job"
)

func (s *server) ReadTensorRows(ctx context.Context, request openapi.ReadTensorRowsRequestObject) (openapi.ReadTensorRowsResponseObject, error) {
	p := request.Params
	query := job.RowQuery{Name: request.Name, IDs: valueOr(p.IDs, nil), Start: valueOr(p.Start, 0), Stop: p.Stop}
	switch {
	case p.IDs != nil && (p.Start != nil || p.Stop != nil):
		return nil, invalid("ids", "cannot go with start or stop")
	case p.Stop != nil && *p.Stop < query.Start:
		return nil, invalid("stop", "must not be less than start")
	}
	var rows job.TensorRows
	if err := s.askAnyRunner(ctx, request.ID, wire.AskRows, query, &rows); err != nil {
		return nil, err
	}
	if valueOr(p.Format, openapi.RowFormatJSON) == openapi.RowFormatNpy {
		return rowsAsNpy(rows)
	}
	return rowsAsJSON(request.Name, rows)
}

func rowsAsNpy(rows job.TensorRows) (direct, error) {
	array := arrayfile.Array{Type: rows.Type, Shape: rows.Shape}
	header, err := arrayfile.NpyHeader(array)
	if err != nil {
		return nil, invalid("format", "NumPy has no arrays like "+array.String())
	}
	return whole("application/octet-stream", append(header, rows.Data...)), nil
}

func rowsAsJSON(name string, rows job.TensorRows) (direct, error) {
	// Rows of no values take no bytes in the tensor, but each is a list here.
	lists := 1.0
	for _, length := range rows.Shape {
		if lists *= float64(length); lists > job.MaxRowQueryBytes {
			return nil, problemf(http.StatusBadRequest, "", "these are too many rows for JSON; ask for fewer")
		}
	}
	values, err := arrayfile.AppendJSON(nil, arrayfile.Array{Type: rows.Type, Shape: rows.Shape}, rows.Data)
	if err != nil {
		return nil, invalid("format", rows.Type+" cannot be written as JSON")
	}
	body, err := json.Marshal(struct {
		Name   string          `json:"name"`
		Type   string          `json:"type"`
		Shape  []int64         `json:"shape"`
		Values json.RawMessage `json:"values"`
	}{name, rows.Type, rows.Shape, values})
	return whole("application/json", append(body, '\n')), err
}

func whole(contentType string, body []byte) direct {
	return func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // too late for a problem document
		return nil
	}
}
