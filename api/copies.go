package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
)

func (s *server) ListSavedFiles(ctx context.Context, request openapi.ListSavedFilesRequestObject) (openapi.ListSavedFilesResponseObject, error) {
	return s.forwardToCopy(ctx, request.ID, request.Node, wire.RouteFolder)
}

func (s *server) ReadSavedFile(ctx context.Context, request openapi.ReadSavedFileRequestObject) (openapi.ReadSavedFileResponseObject, error) {
	return s.forwardToCopy(ctx, request.ID, request.Node, wire.RouteContent)
}

// forwardToCopy opens only the save's own files, whatever else is in their folder.
func (s *server) forwardToCopy(ctx context.Context, id, node, route string) (direct, error) {
	c, err := s.Store.Saved(ctx, id)
	if err != nil {
		return nil, missing(err, "id", "checkpoint", id)
	}
	if c.Path == "" || !slices.Contains(c.Nodes, node) {
		return nil, problemf(http.StatusNotFound, "node", "%s has no copy of checkpoint %s on its disks", node, id)
	}
	return s.forward(ctx, node, route, wire.Folder{Location: c.Path, Prefix: c.ID + "."}), nil
}
