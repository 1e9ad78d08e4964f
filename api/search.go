package api

import (
	"context"
	"fmt"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
)

const defaultHits = 10

func (s *server) SearchIndex(ctx context.Context, request openapi.SearchIndexRequestObject) (openapi.SearchIndexResponseObject, error) {
	query := job.IndexQuery{Index: request.Name, Queries: request.Body.Queries, K: valueOr(request.Body.K, defaultHits)}
	if len(query.Queries) > job.MaxIndexHits/query.K {
		return nil, invalid("k", fmt.Sprintf("%d queries times %d is more than the %d hits that one request may ask for", len(query.Queries), query.K, job.MaxIndexHits))
	}
	var hits job.IndexHits
	err := s.askAnyRunner(ctx, request.ID, wire.AskSearch, query, &hits)
	return openapi.SearchIndex200JSONResponse{
		Attempt: hits.Attempt, Number: hits.Number, BuiltAtStep: hits.BuiltAtStep, IDs: neverNull(hits.IDs), Scores: neverNull(hits.Scores),
	}, err
}

// neverNull makes JSON write empty lists as lists.
func neverNull[T any](rows [][]T) [][]T {
	lists := make([][]T, len(rows))
	for i, row := range rows {
		lists[i] = append([]T{}, row...)
	}
	return lists
}
