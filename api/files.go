package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (s *server) GetFolder(ctx context.Context, request openapi.GetFolderRequestObject) (openapi.GetFolderResponseObject, error) {
	f, err := s.folderOf(ctx, request.ID)
	if err != nil {
		return nil, err
	}
	rendered := openapi.GetFolder200JSONResponse{Jobs: f.Jobs, Nodes: f.Nodes}
	if refusal := f.checkDeletion(ctx); refusal != nil {
		rendered.KeptBecause = new(refusal.Error())
	}
	return rendered, nil
}

func (s *server) ListFiles(ctx context.Context, request openapi.ListFilesRequestObject) (openapi.ListFilesResponseObject, error) {
	return s.forwardToFolder(ctx, request.ID, request.Node, wire.RouteFolder)
}

func (s *server) ReadFile(ctx context.Context, request openapi.ReadFileRequestObject) (openapi.ReadFileResponseObject, error) {
	return s.forwardToFolder(ctx, request.ID, request.Node, wire.RouteContent)
}

func (s *server) DigestFile(ctx context.Context, request openapi.DigestFileRequestObject) (openapi.DigestFileResponseObject, error) {
	return s.forwardToFolder(ctx, request.ID, request.Node, wire.RouteDigest)
}

func (s *server) DeleteFolder(ctx context.Context, request openapi.DeleteFolderRequestObject) (openapi.DeleteFolderResponseObject, error) {
	f, err := s.folderOn(ctx, request.ID, request.Node)
	if err != nil {
		return nil, err
	}
	return s.forward(ctx, request.Node, wire.RouteFolder, f.subject()), f.checkDeletion(ctx)
}

func (s *server) forwardToFolder(ctx context.Context, jobID, node, route string) (direct, error) {
	f, err := s.folderOn(ctx, jobID, node)
	return s.forward(ctx, node, route, f.subject()), err
}

// jobFolder is where a job runs, with all the jobs that share it.
type jobFolder struct {
	store.Line
	job job.Job
}

func (s *server) folderOf(ctx context.Context, jobID string) (f jobFolder, err error) {
	if f.job, err = s.Store.Job(ctx, jobID); err != nil {
		return f, missing(err, "id", "job", jobID)
	}
	f.Line, err = s.Store.Line(ctx, f.job.Origin)
	return f, err
}

func (s *server) folderOn(ctx context.Context, jobID, node string) (jobFolder, error) {
	f, err := s.folderOf(ctx, jobID)
	switch {
	case err != nil:
	case !controls(ctx, f.Owner): // shipped code often has secrets beside it
		err = notInControl(jobID, f.Owner, "reach its folder")
	case !slices.Contains(f.Nodes, node):
		err = problemf(http.StatusNotFound, "node", "job %s has not run on %s", jobID, node)
	}
	return f, err
}

func (f jobFolder) subject() wire.Folder {
	if f.job.Spec.Workdir != "" {
		return wire.Folder{Location: f.job.Spec.Workdir, Since: f.Began}
	}
	return wire.Folder{Origin: f.job.Origin, Bundle: f.job.Spec.Bundle}
}

func (f jobFolder) checkDeletion(ctx context.Context) error {
	switch {
	case !controls(ctx, f.Owner):
		return notInControl(f.job.ID, f.Owner, "delete its folder")
	case f.job.Spec.Workdir != "":
		return problemf(http.StatusConflict, "", "job %s has no folder of its own to delete: it ran in place, in your %s", f.job.ID, f.job.Spec.Workdir)
	case f.Active != "":
		return problemf(http.StatusConflict, "", "job %s is using the folder; wait for its end, or cancel it", f.Active)
	default:
		return nil
	}
}
