package api

import (
	"bytes"
	"context"
	"time"

	"github.com/rankyard/rankyard"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/version"
)

func (s *server) GetHealth(ctx context.Context, _ openapi.GetHealthRequestObject) (openapi.GetHealthResponseObject, error) {
	return openapi.GetHealth200TextResponse("ok\n"), s.Store.Ping(ctx)
}

func (s *server) GetDefinition(context.Context, openapi.GetDefinitionRequestObject) (openapi.GetDefinitionResponseObject, error) {
	return openapi.GetDefinition200ApplicationYamlResponse{Body: bytes.NewReader(rankyard.OpenAPI)}, nil
}

func (s *server) GetCluster(ctx context.Context, _ openapi.GetClusterRequestObject) (openapi.GetClusterResponseObject, error) {
	database, err := s.Store.Describe(ctx)
	return openapi.GetCluster200JSONResponse{
		Version: version.String(), Time: time.Now(), DatabaseVersion: database.Version, DatabaseTime: database.Time,
		Storage: s.Storage, EncryptRunners: s.Encrypt, Fingerprint: string(s.Fingerprint),
	}, err
}
