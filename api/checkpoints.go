package api

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListCheckpoints(ctx context.Context, request openapi.ListCheckpointsRequestObject) (openapi.ListCheckpointsResponseObject, error) {
	params := request.Params
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	filter := store.CheckpointFilter{Job: request.ID, Step: params.Step, WithDeleted: valueOr(params.Deleted, false)}
	if params.Cursor != nil {
		// It holds the place itself, since the row of a save to memory does not last.
		at, id, _ := strings.Cut(*params.Cursor, "_")
		micros, err := strconv.ParseInt(at, 10, 64)
		if err != nil || micros < 0 || time.UnixMicro(micros).Year() > 9999 {
			return nil, errBadCursor
		}
		filter.BeforeAt, filter.BeforeID = new(time.UnixMicro(micros)), id
	}
	items, next, err := page(params.Limit, func(limit int) ([]store.Checkpoint, error) {
		filter.Limit = limit
		return s.Store.Checkpoints(ctx, filter)
	}, func(c store.Checkpoint) (openapi.Checkpoint, string) {
		return renderCheckpoint(c), fmt.Sprint(c.At.UnixMicro(), "_", c.ID)
	})
	return openapi.ListCheckpoints200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) GetCheckpoint(ctx context.Context, request openapi.GetCheckpointRequestObject) (openapi.GetCheckpointResponseObject, error) {
	if reference, is := job.ParseCheckpointReference(request.ID); is {
		c, err := s.Store.FindCheckpoint(ctx, reference, store.Asker{Owner: callerOf(ctx).User})
		return openapi.GetCheckpoint200JSONResponse(renderCheckpoint(c)), err
	}
	c, err := s.Store.Checkpoint(ctx, request.ID)
	return openapi.GetCheckpoint200JSONResponse(renderCheckpoint(c)), missing(err, "id", "checkpoint", request.ID)
}

func (s *server) PinCheckpoint(ctx context.Context, request openapi.PinCheckpointRequestObject) (openapi.PinCheckpointResponseObject, error) {
	c, err := s.pinCheckpoint(ctx, request.ID, true)
	return openapi.PinCheckpoint200JSONResponse(renderCheckpoint(c)), err
}

func (s *server) UnpinCheckpoint(ctx context.Context, request openapi.UnpinCheckpointRequestObject) (openapi.UnpinCheckpointResponseObject, error) {
	c, err := s.pinCheckpoint(ctx, request.ID, false)
	return openapi.UnpinCheckpoint200JSONResponse(renderCheckpoint(c)), err
}

func (s *server) pinCheckpoint(ctx context.Context, id string, pinned bool) (store.Checkpoint, error) {
	c, err := s.Store.Checkpoint(ctx, id)
	if err == nil {
		err = s.checkControl(ctx, c.Job, "pin or unpin its checkpoints")
	}
	if err == nil {
		c, err = s.Store.SetPinned(ctx, id, pinned)
	}
	return c, missing(err, "id", "checkpoint", id)
}

func (s *server) DeleteCheckpoint(ctx context.Context, request openapi.DeleteCheckpointRequestObject) (openapi.DeleteCheckpointResponseObject, error) {
	c, err := s.Store.Checkpoint(ctx, request.ID)
	if err != nil {
		return nil, missing(err, "id", "checkpoint", request.ID)
	}
	j, err := s.queueDeletion(ctx, c, request.Body)
	return openapi.DeleteCheckpoint202JSONResponse(j), missing(err, "id", "checkpoint", request.ID)
}

// queueDeletion returns the built-in job that deletes a checkpoint, or the files of an index's version.
func (s *server) queueDeletion(ctx context.Context, c store.Checkpoint, body *openapi.DeletionRequest) (none openapi.Job, _ error) {
	saver, err := s.Store.Job(ctx, c.Job)
	if err != nil {
		return none, err
	}
	if !controls(ctx, saver.Owner) {
		return none, notInControl(saver.ID, saver.Owner, "delete what it has saved")
	}
	spec := job.DeletionOf(c.Checkpoint, saver.Spec)
	spec.BaseEnv = valueOr(body, openapi.DeletionRequest{}).BaseEnv
	if err := spec.Validate(); err != nil {
		return none, err
	}
	id, err := s.Store.DeleteCheckpoint(ctx, c.ID, store.Submission{Owner: callerOf(ctx).User, Storage: s.Storage, Spec: spec})
	if err != nil {
		return none, err
	}
	return s.job(ctx, id)
}
