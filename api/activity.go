package api

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func renderActivity(j job.Job, failedSave *store.Checkpoint) *openapi.Activity {
	attempt := j.Latest()
	if j.State != job.Running || attempt == nil {
		return nil
	}
	activity := &openapi.Activity{Nodes: len(attempt.Placements), Alerts: []string{}}
	for _, world := range attempt.Worlds {
		activity.Ranks += world.Size
	}
	if step, reported := attempt.Step(); reported {
		activity.Step = &step
	}
	if alerts := attempt.Alerts; attempt.Phase == job.PhaseRunning {
		if pace := attempt.Pace(); pace != nil && pace.Steps != nil && !alerts.Stalled {
			activity.StepsPerSecond = unlessZero(pace.Steps.PerSecond)
		}
		if alerts.Stall != "" {
			activity.Alerts = append(activity.Alerts, "stalled: "+alerts.Stall)
		}
		if alerts.Straggler != nil {
			activity.Alerts = append(activity.Alerts, alerts.Straggler.Message)
		}
	}
	if failedSave != nil {
		activity.Alerts = append(activity.Alerts, describeFailedSave(*failedSave))
	}
	return activity
}

func describeFailedSave(c store.Checkpoint) string {
	return fmt.Sprintf("the save of step %d failed: %s", c.Step, c.Error)
}

func (s *server) ListStalls(ctx context.Context, request openapi.ListStallsRequestObject) (openapi.ListStallsResponseObject, error) {
	before, err := strconv.ParseInt(valueOr(request.Params.Cursor, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if err != nil {
		return nil, errBadCursor
	}
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	items, next, err := page(request.Params.Limit, func(limit int) ([]store.Stall, error) {
		return s.Store.Stalls(ctx, request.ID, before, limit)
	}, func(stall store.Stall) (openapi.Stall, string) {
		return openapi.Stall{FlaggedAt: stall.FlaggedAt, EndedAt: stall.EndedAt, Message: stall.Message}, strconv.FormatInt(stall.ID, 10)
	})
	return openapi.ListStalls200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) ListTraffic(ctx context.Context, request openapi.ListTrafficRequestObject) (openapi.ListTrafficResponseObject, error) {
	j, err := s.Store.Job(ctx, request.ID)
	if err != nil {
		return nil, missing(err, "id", "job", request.ID)
	}
	number, response := valueOr(request.Params.Attempt, len(j.Attempts)-1), openapi.ListTraffic200JSONResponse{Items: []openapi.Traffic{}}
	if number >= len(j.Attempts) {
		return nil, problemf(http.StatusNotFound, "attempt", "job %s has had no attempt %d", j.ID, number)
	} else if number < 0 {
		return response, nil
	}
	for _, placement := range j.Attempts[number].Placements {
		for _, kind := range job.TrafficKinds {
			if moved, has := placement.Report.Traffic[kind]; has {
				response.Items = append(response.Items, openapi.Traffic{Node: placement.Node, Kind: openapi.TrafficKind(kind), Calls: moved.Calls, Bytes: moved.Bytes})
			}
		}
	}
	return response, nil
}
