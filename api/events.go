package api

import (
	"cmp"
	"context"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

const eventsPerRead = 500

func (s *server) FollowEvents(ctx context.Context, request openapi.FollowEventsRequestObject) (openapi.FollowEventsResponseObject, error) {
	params, jobID := request.Params, valueOr(request.Params.Job, "")
	if jobID != "" {
		if _, err := s.Store.JobState(ctx, jobID); err != nil {
			return nil, missing(err, "job", "job", jobID)
		}
	}
	newest, err := s.Store.LastEventID(ctx)
	return s.stream(ctx, store.TopicEvents, *cmp.Or(params.LastEventID, params.After, &newest), func(stream *eventStream) (progress, error) {
		events, err := s.Store.Events(ctx, jobID, stream.lastID, eventsPerRead)
		for _, e := range events {
			if err == nil {
				err = stream.send(e.ID, openapi.Event{
					ID: e.ID, Type: e.Type, At: e.At, Job: unlessZero(e.Job), Node: unlessZero(e.Node), Message: e.Message,
				})
			}
		}
		if len(events) == eventsPerRead {
			return behind, err
		}
		return caughtUp, err
	}), err
}
