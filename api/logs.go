package api

import (
	"context"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

const linesPerMessage = 1000

func (s *server) ListLogs(ctx context.Context, request openapi.ListLogsRequestObject) (openapi.ListLogsResponseObject, error) {
	params := request.Params
	filter := store.LogFilter{Job: request.ID, Attempt: params.Attempt, Role: params.Role, Rank: params.Rank, Search: valueOr(params.Search, "")}
	if params.Before != nil {
		return s.listLogsBefore(ctx, filter, params)
	}
	var resume *int64
	if params.Cursor != nil {
		id, err := strconv.ParseInt(*params.Cursor, 10, 64)
		if err != nil {
			return nil, errBadCursor
		}
		resume = &id
	}
	after, err := s.logStart(ctx, filter, resume, params.Tail)
	if err != nil {
		return nil, err
	}
	lines, more, err := s.Store.Logs(ctx, filter, after, valueOr(params.Limit, defaultLimit))
	response := openapi.ListLogs200JSONResponse{Items: renderLines(lines)}
	if more && err == nil {
		response.NextCursor = new(strconv.FormatInt(lines[len(lines)-1].ID, 10))
	}
	return response, err
}

func (s *server) listLogsBefore(ctx context.Context, filter store.LogFilter, params openapi.ListLogsParams) (openapi.ListLogsResponseObject, error) {
	if params.Cursor != nil || params.Tail != nil {
		return nil, invalid("before", "cannot be given with cursor or tail")
	}
	if err := s.checkJob(ctx, filter.Job); err != nil {
		return nil, err
	}
	lines, err := s.Store.LogsBefore(ctx, filter, *params.Before, valueOr(params.Limit, defaultLimit))
	return openapi.ListLogs200JSONResponse{Items: renderLines(lines)}, err
}

func (s *server) FollowLogs(ctx context.Context, request openapi.FollowLogsRequestObject) (openapi.FollowLogsResponseObject, error) {
	params := request.Params
	filter := store.LogFilter{Job: request.ID, Attempt: params.Attempt, Role: params.Role, Rank: params.Rank, Search: valueOr(params.Search, "")}
	after, err := s.logStart(ctx, filter, params.LastEventID, params.Tail)
	var searched int64 // up to here, or a rare word would be sought in the same lines at every turn
	return s.stream(ctx, store.TopicLog(request.ID), after, func(stream *eventStream) (progress, error) {
		// The state comes first: a log that is read after its job's end is whole.
		state, err := s.Store.JobState(ctx, request.ID)
		if err != nil {
			return finished, err
		}
		stored, err := s.Store.LastLineID(ctx, request.ID)
		if err != nil {
			return finished, err
		}
		lines, more, err := s.Store.Logs(ctx, filter, max(stream.lastID, searched), linesPerMessage)
		if !more {
			searched = stored
		}
		if len(lines) > 0 {
			err = stream.send(lines[len(lines)-1].ID, renderLines(lines))
		}
		switch {
		case more:
			return behind, err
		case state.Ended():
			return finished, err
		default:
			return caughtUp, err
		}
	}), err
}

// logStart returns the id after which to read.
func (s *server) logStart(ctx context.Context, filter store.LogFilter, resume *int64, tail *int) (int64, error) {
	if err := s.checkJob(ctx, filter.Job); err != nil {
		return 0, err
	}
	if resume == nil && tail != nil {
		return s.Store.LogTail(ctx, filter, *tail)
	}
	return valueOr(resume, 0), nil
}

func renderLines(lines []store.LogLine) []openapi.LogLine {
	items := make([]openapi.LogLine, len(lines))
	for i, line := range lines {
		items[i] = openapi.LogLine{
			ID: line.ID, Attempt: line.Attempt, Role: line.Role, Rank: line.Rank,
			Stream: openapi.LogLineStream(line.Stream), At: line.At, Text: line.Text, Partial: line.Partial,
		}
	}
	return items
}
