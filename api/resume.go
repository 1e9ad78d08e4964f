package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ResumeJob(ctx context.Context, request openapi.ResumeJobRequestObject) (openapi.ResumeJobResponseObject, error) {
	old, spec, err := s.changedSpec(ctx, request.ID, *request.Body)
	switch {
	case err != nil:
		return nil, err
	case !old.State.Ended():
		return nil, problemf(http.StatusConflict, "", "job %s is still %s; stop or cancel it first", old.ID, old.State)
	case spec.Bundle != old.Spec.Bundle || spec.Workdir != old.Spec.Workdir:
		return nil, invalid("bundle", "a resumed job keeps its code and folder; submit a new job, and load "+old.ID+"@latest in it")
	}
	inherited := old.Bequest()
	inherited.Bound = inherited.Bound && slices.Equal(spec.On, old.Spec.On)
	j, created, err := s.submit(ctx, store.Submission{Spec: spec, Resumes: old.ID, Inherited: inherited}, request.Params.IdempotencyKey)
	switch {
	case errors.Is(err, store.ErrFolderInUse):
		return nil, problemf(http.StatusConflict, "", "job %s has been resumed already, by a job that has not ended; rankyard jobs lists it", old.ID)
	case created:
		return openapi.ResumeJob201JSONResponse(j), err
	default:
		return openapi.ResumeJob200JSONResponse(j), err
	}
}

func (s *server) RerunJob(ctx context.Context, request openapi.RerunJobRequestObject) (openapi.RerunJobResponseObject, error) {
	_, spec, err := s.changedSpec(ctx, request.ID, *request.Body)
	if err != nil {
		return nil, err
	}
	j, created, err := s.submit(ctx, store.Submission{Spec: spec}, request.Params.IdempotencyKey)
	if created {
		return openapi.RerunJob201JSONResponse(j), err
	}
	return openapi.RerunJob200JSONResponse(j), err
}

// changedSpec is for the job's owner, whose variables and checkpoints the new job gets.
func (s *server) changedSpec(ctx context.Context, id string, changes []byte) (old job.Job, spec job.Spec, err error) {
	switch old, err = s.Store.Job(ctx, id); {
	case err != nil:
		err = missing(err, "id", "job", id)
	case old.Owner != callerOf(ctx).User:
		err = problemf(http.StatusForbidden, "", "job %s is %s's, and only its owner can run it again", id, old.Owner)
	case old.Spec.Builtin:
		err = problemf(http.StatusConflict, "", "job %s is the server's own; ask for the deletion again instead", id)
	default:
		spec, err = jobfile.Patched(old.Spec, changes)
	}
	return old, spec, err
}
