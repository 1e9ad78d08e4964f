package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/storage"
)

func (s *server) LocatePath(ctx context.Context, request openapi.LocatePathRequestObject) (openapi.LocatePathResponseObject, error) {
	params := request.Params
	location, err := storage.Parse(params.Path)
	if err != nil {
		return nil, invalid("path", err.Error())
	}
	placed, err := s.Store.IsPlaced(ctx, params.Job, params.Node)
	if err != nil {
		return nil, err
	}
	if !placed {
		return nil, problemf(http.StatusNotFound, "job", "there is no job %s on %s", params.Job, params.Node)
	}
	keepers, err := s.Store.Keepers(ctx, location.String())
	return direct(func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(wire.Whereabouts{Path: params.Path, Keepers: keepers})
	}), err
}
