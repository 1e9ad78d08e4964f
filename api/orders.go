package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (s *server) SaveJob(ctx context.Context, request openapi.SaveJobRequestObject) (openapi.SaveJobResponseObject, error) {
	err := s.checkSaves(ctx, request.ID)
	if err == nil {
		err = s.Store.OrderSave(ctx, request.ID, callerOf(ctx).User)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil, problemf(http.StatusConflict, "", "job %s has no running attempt that could save", request.ID)
	} else if err != nil {
		return nil, err
	}
	j, err := s.job(ctx, request.ID)
	return openapi.SaveJob202JSONResponse(j), err
}

func (s *server) StopJob(ctx context.Context, request openapi.StopJobRequestObject) (openapi.StopJobResponseObject, error) {
	if err := s.checkSaves(ctx, request.ID); err != nil {
		return nil, err
	}
	if err := s.Store.StopJob(ctx, request.ID, callerOf(ctx).User); err != nil {
		return nil, err
	}
	j, err := s.job(ctx, request.ID)
	return openapi.StopJob202JSONResponse(j), err
}

// checkSaves refuses a job that nothing would make save.
func (s *server) checkSaves(ctx context.Context, id string) error {
	j, err := s.Store.Job(ctx, id)
	switch {
	case err != nil:
		return missing(err, "id", "job", id)
	case !controls(ctx, j.Owner):
		return notInControl(id, j.Owner, "have it save")
	case j.State.Ended():
		return problemf(http.StatusConflict, "", "job %s has ended as %s", id, j.State)
	case !slices.ContainsFunc(j.Attempts, func(a job.Attempt) bool { return len(a.SavingRoles()) > 0 }):
		return problemf(http.StatusConflict, "",
			"job %s has not opened rankyard.Checkpoints, so it cannot save; to end it without saving: rankyard cancel %s", id, id)
	}
	return nil
}
