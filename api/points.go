package api

import (
	"context"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListMetricPoints(ctx context.Context, request openapi.ListMetricPointsRequestObject) (openapi.ListMetricPointsResponseObject, error) {
	params := request.Params
	after, err := numericCursor(params.Cursor, 0)
	if err != nil {
		return nil, err
	}
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	source := store.LogFilter{Job: request.ID, Attempt: params.Attempt, Role: params.Role, Rank: params.Rank}
	points, more, err := s.Store.Metrics(ctx, store.MetricFilter{LogFilter: source, Name: params.Name}, after, valueOr(params.Limit, defaultLimit))
	response := openapi.ListMetricPoints200JSONResponse{Items: make([]openapi.MetricPoint, len(points))}
	for i, p := range points {
		response.Items[i] = openapi.MetricPoint{
			Name: p.Name, Attempt: p.Attempt, Role: p.Role, Rank: p.Rank, Step: p.Step, Value: openapi.MetricValue(p.Value), At: p.At,
		}
	}
	if more {
		response.NextCursor = new(strconv.FormatInt(points[len(points)-1].ID, 10))
	}
	return response, err
}
