package api

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/curve"
	"github.com/rankyard/rankyard/store"
)

const defaultBuckets = 500

func (s *server) ListMetricNames(ctx context.Context, request openapi.ListMetricNamesRequestObject) (openapi.ListMetricNamesResponseObject, error) {
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	items, next, err := page(request.Params.Limit, func(limit int) ([]store.MetricName, error) {
		return s.Store.MetricNames(ctx, request.ID, valueOr(request.Params.Cursor, ""), limit)
	}, func(m store.MetricName) (openapi.MetricName, string) {
		return openapi.MetricName{Name: m.Name, Points: m.Points, Latest: openapi.MetricValue(m.Latest)}, m.Name
	})
	return openapi.ListMetricNames200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) GetCurve(ctx context.Context, request openapi.GetCurveRequestObject) (openapi.GetCurveResponseObject, error) {
	params := request.Params
	if !(valueOr(params.From, math.Inf(-1)) <= valueOr(params.To, math.Inf(1))) { // as with NaN
		return nil, invalid("from", "must be a number up to to")
	}
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	query := store.CurveQuery{
		Job: request.ID, Name: params.Name, Role: params.Role, Rank: params.Rank, ByRank: valueOr(params.ByRank, false),
		Axis: curve.Axis(valueOr(params.Axis, openapi.AxisStep)), From: params.From, To: params.To, Buckets: valueOr(params.Buckets, defaultBuckets),
	}
	lines, err := s.Store.Curve(ctx, query)
	if errors.Is(err, store.ErrTooManyRanks) {
		return nil, invalid("by_rank", fmt.Sprintf("more than %d ranks have this metric; choose one with rank", store.MaxCurveRanks))
	}
	response := openapi.GetCurve200JSONResponse{Lines: make([]openapi.CurveLine, len(lines))}
	for i, line := range lines {
		response.Lines[i] = renderLine(query, line)
	}
	return response, err
}

func renderLine(query store.CurveQuery, line curve.Line) openapi.CurveLine {
	none := []float64{}
	rendered := openapi.CurveLine{Role: line.Role, Attempt: line.Attempt, Undone: line.Undone, X: none, Mean: none, Low: none, High: none, NotFinite: none}
	if query.ByRank {
		rendered.Rank = &line.Rank
	}
	for _, bucket := range line.Buckets {
		x := bucket.Middle(query.Axis)
		if bucket.Finite < bucket.Points {
			rendered.NotFinite = append(rendered.NotFinite, x)
		}
		if bucket.Finite > 0 {
			rendered.X, rendered.Mean = append(rendered.X, x), append(rendered.Mean, bucket.Mean)
			rendered.Low, rendered.High = append(rendered.Low, bucket.Low), append(rendered.High, bucket.High)
		}
	}
	return rendered
}
