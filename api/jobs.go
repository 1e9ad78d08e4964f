package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/store"
)

func (s *server) SubmitJob(ctx context.Context, request openapi.SubmitJobRequestObject) (openapi.SubmitJobResponseObject, error) {
	spec, err := jobfile.FromJSON(*request.Body)
	if err != nil {
		return nil, err
	}
	j, created, err := s.submit(ctx, store.Submission{Spec: spec}, request.Params.IdempotencyKey)
	if created {
		return openapi.SubmitJob201JSONResponse(j), err
	}
	return openapi.SubmitJob200JSONResponse(j), err
}

// submit queues a job of the caller's, or returns the one that the idempotency key stands for.
func (s *server) submit(ctx context.Context, submission store.Submission, key *string) (rendered openapi.Job, created bool, err error) {
	if err := s.checkCode(ctx, submission.Spec); err != nil {
		return rendered, false, err
	}
	submission.Spec.Name = cmp.Or(submission.Spec.Name, submission.Spec.DefaultName())
	submission.Owner, submission.IdempotencyKey, submission.Storage = callerOf(ctx).User, valueOr(key, ""), s.Storage
	submission.Encrypt = s.Encrypt
	j, created, err := s.Store.CreateJob(ctx, submission)
	switch {
	case errors.Is(err, store.ErrConflict):
		return rendered, false, problemf(http.StatusConflict, "Idempotency-Key", "this key has already been used for a different job")
	case err != nil:
		return rendered, false, err
	case created:
		noteTarget(ctx, j.ID)
		exchangeOf(ctx).header.Set("Location", "/api/v1/jobs/"+j.ID)
		return renderJob(j), true, nil
	default:
		rendered, err = s.job(ctx, j.ID)
		return rendered, false, err
	}
}

// checkCode makes sure that the client has done its part of ship or in_place.
func (s *server) checkCode(ctx context.Context, spec job.Spec) error {
	switch {
	case spec.InPlace && spec.Workdir == "":
		return invalid("workdir", "a job that runs in place needs the path to run at")
	case spec.Ship && spec.Bundle == "":
		return invalid("bundle", "a shipped job needs the digest of an uploaded bundle")
	case spec.Bundle == "":
		return nil
	}
	_, err := s.Store.BundleSize(ctx, spec.Bundle)
	if removed, ok := errors.AsType[store.Removed](err); ok {
		return invalid("bundle", string(removed)+"; ship it again with rankyard run")
	}
	if errors.Is(err, store.ErrNotFound) {
		return invalid("bundle", "no such bundle has been uploaded")
	}
	return err
}

func (s *server) GetJob(ctx context.Context, request openapi.GetJobRequestObject) (openapi.GetJobResponseObject, error) {
	j, err := s.job(ctx, request.ID)
	return openapi.GetJob200JSONResponse(j), err
}

func (s *server) CancelJob(ctx context.Context, request openapi.CancelJobRequestObject) (openapi.CancelJobResponseObject, error) {
	if err := s.checkControl(ctx, request.ID, "cancel it"); err != nil {
		return nil, err
	}
	if err := s.Store.CancelJob(ctx, request.ID, callerOf(ctx).User); err != nil {
		return nil, err
	}
	j, err := s.job(ctx, request.ID)
	return openapi.CancelJob202JSONResponse(j), err
}

func (s *server) checkJob(ctx context.Context, id string) error {
	_, err := s.Store.JobState(ctx, id)
	return missing(err, "id", "job", id)
}

func (s *server) job(ctx context.Context, id string) (openapi.Job, error) {
	j, err := s.Store.Job(ctx, id)
	if err != nil {
		return openapi.Job{}, missing(err, "id", "job", id)
	}
	rendered := renderJob(shownTo(callerOf(ctx), j))
	if rendered.Indexes, err = s.indexesOf(ctx, id); err != nil {
		return rendered, err
	}
	removals, err := s.Store.Removals(ctx, id)
	if err != nil {
		return rendered, err
	}
	for _, removal := range removals {
		rendered.Removals = append(rendered.Removals, openapi.Removal{Kind: openapi.RemovalKind(removal.Kind), Note: removal.Note})
	}
	durable, failed, err := s.Store.LatestSaves(ctx, id)
	if durable != nil {
		rendered.LatestCheckpoint = new(renderCheckpoint(*durable))
	}
	if failed != nil {
		rendered.CheckpointError = new(describeFailedSave(*failed))
	}
	rendered.Activity = renderActivity(j, failed)
	return rendered, err
}

func (s *server) ListJobs(ctx context.Context, request openapi.ListJobsRequestObject) (openapi.ListJobsResponseObject, error) {
	params := request.Params
	filter := store.JobFilter{
		Name: valueOr(params.Name, ""), Owner: valueOr(params.Owner, ""),
		Search: valueOr(params.Search, ""), Before: valueOr(params.Cursor, ""),
	}
	for _, state := range valueOr(params.State, nil) {
		filter.States = append(filter.States, job.State(state))
	}
	for _, label := range valueOr(params.Label, nil) {
		key, value, paired := strings.Cut(label, "=")
		if key == "" || !paired {
			return nil, invalid("label", fmt.Sprintf("must be KEY=VALUE, not %q", label))
		}
		filter.Labels = append(filter.Labels, map[string]string{key: value})
	}
	if filter.Before != "" {
		if _, err := s.Store.JobState(ctx, filter.Before); errors.Is(err, store.ErrNotFound) {
			return nil, errBadCursor
		}
	}
	var failedSaves map[string]*store.Checkpoint
	items, next, err := page(params.Limit, func(limit int) (jobs []job.Job, err error) {
		filter.Limit = limit
		if jobs, err = s.Store.Jobs(ctx, filter); err == nil {
			failedSaves, err = s.Store.FailedSaves(ctx, jobs)
		}
		return jobs, err
	}, func(j job.Job) (openapi.JobSummary, string) {
		summary := renderSummary(j)
		summary.Activity = renderActivity(j, failedSaves[j.ID])
		return summary, j.ID
	})
	return openapi.ListJobs200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) ReadJobFile(_ context.Context, request openapi.ReadJobFileRequestObject) (openapi.ReadJobFileResponseObject, error) {
	spec, err := jobfile.FromYAML([]byte(request.Body.Text))
	return jsonOf(spec), err
}
