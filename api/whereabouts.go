package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/store"
)

func (s *server) LocatePath(ctx context.Context, request openapi.LocatePathRequestObject) (openapi.LocatePathResponseObject, error) {
	params, node := request.Params, callerOf(ctx).Name
	placed, err := s.Store.IsPlaced(ctx, params.Job, node)
	if err != nil {
		return nil, err
	}
	if !placed {
		return nil, problemf(http.StatusNotFound, "job", "there is no job %s on %s", params.Job, node)
	}
	found := wire.Whereabouts{Path: params.Path}
	if reference, is := job.ParseCheckpointReference(params.Path); is {
		found.Manifest, err = s.manifestOf(ctx, reference, params.Job)
	} else {
		found.Keepers, err = s.keepersOf(ctx, params.Path)
	}
	return direct(func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(found)
	}), err
}

func (s *server) keepersOf(ctx context.Context, path string) ([]wire.Keeper, error) {
	location, err := storage.Parse(path)
	if err != nil {
		return nil, invalid("path", err.Error())
	}
	return s.Store.Keepers(ctx, location.String())
}

// manifestOf names a checkpoint by its manifest, since a later save may take its folder.
func (s *server) manifestOf(ctx context.Context, reference job.CheckpointReference, askingJob string) (string, error) {
	asking, err := s.Store.Job(ctx, askingJob)
	if err != nil {
		return "", err
	}
	c, err := s.Store.FindCheckpoint(ctx, reference, store.Asker{Owner: asking.Owner, Job: asking.ID})
	if err != nil {
		return "", err
	}
	id, err := stored.ParseID(c.ID)
	if err != nil { // not the server's fault, which the agent would wait out
		return "", problemf(http.StatusConflict, "path", "%s is not in Rankyard's format: %v", c.Path, err)
	}
	return c.Path + "/" + id.ManifestName(), nil
}
