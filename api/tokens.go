package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListTokens(ctx context.Context, request openapi.ListTokensRequestObject) (openapi.ListTokensResponseObject, error) {
	params := request.Params
	items, next, err := page(params.Limit, func(limit int) ([]store.Token, error) {
		return s.Store.Tokens(ctx, store.Role(valueOr(params.Role, "")), valueOr(params.Cursor, ""), limit)
	}, renderToken)
	return openapi.ListTokens200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) CreateToken(ctx context.Context, request openapi.CreateTokenRequestObject) (openapi.CreateTokenResponseObject, error) {
	body := request.Body
	fresh := store.NewToken{
		Name: body.Name, User: valueOr(body.User, body.Name), Role: store.Role(valueOr(body.Role, openapi.TokenRoleMember)),
		Secret: secret.New(), Lifetime: time.Duration(valueOr(body.LifetimeSeconds, 0)) * time.Second,
	}
	noteTarget(ctx, fresh.String())
	token, err := s.Store.CreateToken(ctx, fresh)
	if errors.Is(err, store.ErrConflict) {
		err = problemf(http.StatusConflict, "name", "a token named %s exists; revoke it first, or choose another name", body.Name)
	}
	created := openapi.CreateToken201JSONResponse{
		Name: token.Name, User: token.User, Role: openapi.TokenRole(token.Role), CreatedAt: token.CreatedAt, ExpiresAt: token.ExpiresAt, Secret: fresh.Secret,
	}
	if fresh.Role == store.JoinRole {
		created.JoinCommand = new(s.joinCommand(exchangeOf(ctx), valueOr(body.Servers, nil), fresh.Secret))
	}
	return created, err
}

func (s *server) RevokeToken(ctx context.Context, request openapi.RevokeTokenRequestObject) (openapi.RevokeTokenResponseObject, error) {
	err := s.Store.RevokeToken(ctx, request.Name)
	if errors.Is(err, store.ErrConflict) {
		err = problemf(http.StatusConflict, "name", "%s is the last admin's token; create another first", request.Name)
	}
	return openapi.RevokeToken204Response{}, missing(err, "name", "token", request.Name)
}

func renderToken(t store.Token) (item openapi.Token, cursor string) {
	return openapi.Token{Name: t.Name, User: t.User, Role: openapi.TokenRole(t.Role), CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}, t.Name
}
