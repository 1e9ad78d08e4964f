package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListTokens(ctx context.Context, request openapi.ListTokensRequestObject) (openapi.ListTokensResponseObject, error) {
	params := request.Params
	items, next, err := page(params.Limit, func(limit int) ([]store.Token, error) {
		return s.Store.Tokens(ctx, store.TokenKind(valueOr(params.Kind, "")), valueOr(params.Cursor, ""), limit)
	}, renderToken)
	return openapi.ListTokens200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) CreateToken(ctx context.Context, request openapi.CreateTokenRequestObject) (openapi.CreateTokenResponseObject, error) {
	body, fresh := request.Body, secret.New()
	token, err := s.Store.CreateToken(ctx, body.Name, store.TokenKind(body.Kind), fresh)
	if errors.Is(err, store.ErrConflict) {
		err = problemf(http.StatusConflict, "name", "a token named %s exists; revoke it first, or choose another name", body.Name)
	}
	return openapi.CreateToken201JSONResponse{Name: token.Name, Kind: body.Kind, CreatedAt: token.CreatedAt, Secret: fresh}, err
}

func (s *server) RevokeToken(ctx context.Context, request openapi.RevokeTokenRequestObject) (openapi.RevokeTokenResponseObject, error) {
	err := s.Store.RevokeToken(ctx, request.Name)
	if errors.Is(err, store.ErrConflict) {
		err = problemf(http.StatusConflict, "name", "%s is the last user token; create another first", request.Name)
	}
	return openapi.RevokeToken204Response{}, missing(err, "name", "token", request.Name)
}

func renderToken(token store.Token) (item openapi.Token, cursor string) {
	return openapi.Token{Name: token.Name, Kind: openapi.TokenKind(token.Kind), CreatedAt: token.CreatedAt}, token.Name
}
