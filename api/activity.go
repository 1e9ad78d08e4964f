package api

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/store"
)

func renderActivity(j job.Job, failedSave *store.Checkpoint) *openapi.Activity {
	attempt := j.Latest()
	if j.State != job.Running || attempt == nil {
		return nil
	}
	activity := &openapi.Activity{
		Nodes: len(attempt.Placements), Saves: attempt.Saves(), Alerts: alertsOf(j, failedSave, time.Now()),
	}
	for _, world := range attempt.Worlds {
		activity.Ranks += world.Size
	}
	if step, reported := attempt.Step(); reported {
		activity.Step = &step
	}
	if pace := attempt.Pace(); attempt.Phase == job.PhaseRunning && pace != nil && pace.Steps != nil && !attempt.Alerts.Stalled {
		activity.StepsPerSecond = unlessZero(pace.Steps.PerSecond)
	}
	return activity
}

func alertsOf(j job.Job, failedSave *store.Checkpoint, now time.Time) []openapi.Alert {
	attempt, alerts := j.Latest(), []openapi.Alert{}
	raise := func(kind openapi.AlertKind, message string) {
		alerts = append(alerts, openapi.Alert{Kind: kind, Message: message})
	}
	var away []string
	for _, p := range attempt.Placements {
		if p.Away && p.Loss == nil {
			away = append(away, p.Node)
		}
	}
	running := attempt.Phase == job.PhaseRunning
	if running && len(away) > 0 {
		raise(openapi.AlertKindUnheard, "the server does not hear "+words.List(away)+", so these figures may be old")
	}
	if _, culprit, stalled := strings.Cut(attempt.Alerts.Stall, "; "); running && stalled {
		raise(openapi.AlertKindStalled, cmp.Or(attempt.Pace(), &job.Progress{}).Lull()+"; "+culprit) // the stored one is as of its start
	}
	if last := lastOfALoop(j, now); last != nil {
		raise(openapi.AlertKindRestarting, "it keeps failing, most recently with "+last.String())
	}
	if failedSave != nil {
		raise(openapi.AlertKindUnsaved, describeFailedSave(*failedSave))
	}
	if straggler := attempt.Alerts.Straggler; running && straggler != nil {
		raise(openapi.AlertKindStraggling, straggler.Message)
	}
	return alerts
}

// lastOfALoop returns the latest failure if three of the last four attempts have failed within half an hour.
func lastOfALoop(j job.Job, now time.Time) (last *job.Failure) {
	count := 0
	for _, attempt := range j.Attempts[max(len(j.Attempts)-4, 0):] {
		if attempt.Failed() && attempt.EndedAt != nil && now.Sub(*attempt.EndedAt) < 30*time.Minute {
			last, count = attempt.Failure, count+1
		}
	}
	if count < 3 {
		return nil
	}
	return last
}

func describeFailedSave(c store.Checkpoint) string {
	return fmt.Sprintf("the save of step %d failed: %s", c.Step, c.Error)
}

func (s *server) ListStalls(ctx context.Context, request openapi.ListStallsRequestObject) (openapi.ListStallsResponseObject, error) {
	before, err := numericCursor(request.Params.Cursor, math.MaxInt64)
	if err != nil {
		return nil, err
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
