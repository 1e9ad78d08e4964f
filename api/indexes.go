package api

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListIndexVersions(ctx context.Context, request openapi.ListIndexVersionsRequestObject) (openapi.ListIndexVersionsResponseObject, error) {
	params := request.Params
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	before, err := numericCursor(params.Cursor, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	items, next, err := page(params.Limit, func(limit int) ([]store.IndexVersion, error) {
		return s.Store.IndexVersions(ctx, request.ID, valueOr(params.Deleted, false), before, limit)
	}, func(v store.IndexVersion) (openapi.IndexVersion, string) {
		return renderIndexVersion(v), strconv.FormatInt(v.Position, 10)
	})
	return openapi.ListIndexVersions200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) GetIndexVersion(ctx context.Context, request openapi.GetIndexVersionRequestObject) (openapi.GetIndexVersionResponseObject, error) {
	v, err := s.indexVersion(ctx, request.ID, request.Name, request.Version)
	return openapi.GetIndexVersion200JSONResponse(renderIndexVersion(v)), err
}

func (s *server) PinIndexVersion(ctx context.Context, request openapi.PinIndexVersionRequestObject) (openapi.PinIndexVersionResponseObject, error) {
	v, err := s.pinIndexVersion(ctx, request.ID, request.Name, request.Version, true)
	return openapi.PinIndexVersion200JSONResponse(v), err
}

func (s *server) UnpinIndexVersion(ctx context.Context, request openapi.UnpinIndexVersionRequestObject) (openapi.UnpinIndexVersionResponseObject, error) {
	v, err := s.pinIndexVersion(ctx, request.ID, request.Name, request.Version, false)
	return openapi.UnpinIndexVersion200JSONResponse(v), err
}

func (s *server) pinIndexVersion(ctx context.Context, jobID, index, version string, pinned bool) (openapi.IndexVersion, error) {
	v, err := s.indexVersion(ctx, jobID, index, version)
	if err == nil {
		err = s.checkControl(ctx, v.Job, "pin or unpin what it has built")
	}
	if err == nil {
		err = s.Store.SetIndexVersionPinned(ctx, v, pinned)
	}
	v.Pinned = pinned
	return renderIndexVersion(v), err
}

func (s *server) DeleteIndexVersion(ctx context.Context, request openapi.DeleteIndexVersionRequestObject) (openapi.DeleteIndexVersionResponseObject, error) {
	v, err := s.indexVersion(ctx, request.ID, request.Name, request.Version)
	if err != nil {
		return nil, err
	}
	if v.Job != request.ID {
		return nil, problemf(http.StatusConflict, "", "job %s has only used this version; delete it through job %s, which built it", request.ID, v.Job)
	}
	files, err := s.Store.FilesOf(ctx, v)
	if err != nil {
		return nil, err
	}
	j, err := s.queueDeletion(ctx, files, request.Body)
	return openapi.DeleteIndexVersion202JSONResponse(j), err
}

func (s *server) indexVersion(ctx context.Context, jobID, index, version string) (none store.IndexVersion, _ error) {
	name, err := parseVersionName(version)
	if err != nil {
		return none, err
	}
	if err := s.checkJob(ctx, jobID); err != nil {
		return none, err
	}
	v, err := s.Store.IndexVersion(ctx, jobID, index, name)
	return v, missing(err, "version", "version", index+"@"+version+" of job "+jobID)
}

func parseVersionName(text string) (name store.VersionName, err error) {
	number := func(field string) *int64 {
		n, failure := strconv.ParseUint(field, 10, 63)
		if failure != nil {
			err = invalid("version", "must be a number such as 7, an attempt and a number such as 0.7, or latest")
		}
		return new(int64(n))
	}
	if attempt, rest, both := strings.Cut(text, "."); both {
		name.Attempt, name.Number = number(attempt), number(rest)
	} else if text != "latest" {
		name.Number = number(text)
	}
	return name, err
}

func (s *server) indexesOf(ctx context.Context, jobID string) ([]openapi.Index, error) {
	indexes, err := s.Store.Indexes(ctx, jobID)
	rendered := make([]openapi.Index, len(indexes))
	for i, index := range indexes {
		rendered[i] = openapi.Index{Name: index.Version.Index, Waits: index.Waits, WaitedSeconds: index.Waited.Seconds()}
		if index.Used {
			rendered[i].Version = new(renderIndexVersion(index.Version))
		}
	}
	return rendered, err
}

func renderIndexVersion(v store.IndexVersion) openapi.IndexVersion {
	rendered := openapi.IndexVersion{
		Job: v.Job, Index: v.Index, Attempt: v.Attempt, Number: v.Number, State: openapi.IndexVersionState(v.State),
		BuiltAtStep: v.BuiltAtStep, Weights: v.Weights, Dim: v.Dim, Type: v.Type, Metric: v.Metric, Vectors: v.Vectors, Bytes: v.Bytes,
		StartedAt: v.StartedAt, BuildSeconds: unlessZero(v.BuildTime.Seconds()), AdoptedAt: unlessZero(v.AdoptedAt),
		AdoptedAtStep: v.AdoptedAtStep, WaitedSeconds: v.Waited.Seconds(),
		ID: v.ID, Folder: v.Folder, Path: v.Path, Nodes: v.Nodes, Pinned: v.Pinned, Error: unlessZero(v.Error),
	}
	if v.DeletionJob != "" && v.State != job.IndexDeleted {
		rendered.State = openapi.IndexVersionStateDeleting
	}
	return rendered
}
