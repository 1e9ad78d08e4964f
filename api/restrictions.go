package api

import (
	"context"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/node"
)

func (s *server) CordonNode(ctx context.Context, request openapi.CordonNodeRequestObject) (openapi.CordonNodeResponseObject, error) {
	n, err := s.restrict(ctx, request.Name, restriction(ctx, node.Cordoned, request.Params.Reason))
	return openapi.CordonNode200JSONResponse(n), err
}

func (s *server) DrainNode(ctx context.Context, request openapi.DrainNodeRequestObject) (openapi.DrainNodeResponseObject, error) {
	n, err := s.restrict(ctx, request.Name, restriction(ctx, node.Draining, request.Params.Reason))
	return openapi.DrainNode200JSONResponse(n), err
}

func (s *server) UncordonNode(ctx context.Context, request openapi.UncordonNodeRequestObject) (openapi.UncordonNodeResponseObject, error) {
	n, err := s.restrict(ctx, request.Name, nil)
	return openapi.UncordonNode200JSONResponse(n), err
}

func restriction(ctx context.Context, kind node.RestrictionKind, reason *string) *node.Restriction {
	return &node.Restriction{Kind: kind, Reason: valueOr(reason, ""), By: callerOf(ctx).User, At: time.Now()}
}

func (s *server) restrict(ctx context.Context, name string, restriction *node.Restriction) (openapi.Node, error) {
	if _, err := s.node(ctx, name); err != nil {
		return openapi.Node{}, err
	}
	if err := s.Store.Restrict(ctx, name, restriction); err != nil {
		return openapi.Node{}, err
	}
	return s.node(ctx, name)
}
