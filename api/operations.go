package api

import (
	"bytes"
	"context"

	"github.com/rankyard/rankyard"
	"github.com/rankyard/rankyard/api/openapi"
)

func (s *server) GetHealth(ctx context.Context, _ openapi.GetHealthRequestObject) (openapi.GetHealthResponseObject, error) {
	return openapi.GetHealth200TextResponse("ok\n"), s.Store.Ping(ctx)
}

func (s *server) GetDefinition(context.Context, openapi.GetDefinitionRequestObject) (openapi.GetDefinitionResponseObject, error) {
	return openapi.GetDefinition200ApplicationYamlResponse{Body: bytes.NewReader(rankyard.OpenAPI)}, nil
}
