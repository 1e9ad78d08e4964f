package api

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

const (
	sessionLifetime = 30 * 24 * time.Hour
	linkLifetime    = time.Hour
)

func (s *server) GetSession(ctx context.Context, _ openapi.GetSessionRequestObject) (openapi.GetSessionResponseObject, error) {
	token, _ := renderToken(callerOf(ctx))
	return openapi.GetSession200JSONResponse(token), nil
}

func (s *server) CreateSession(ctx context.Context, _ openapi.CreateSessionRequestObject) (openapi.CreateSessionResponseObject, error) {
	return openapi.CreateSession204Response{}, s.signIn(ctx, callerOf(ctx))
}

func (s *server) DeleteSession(ctx context.Context, _ openapi.DeleteSessionRequestObject) (openapi.DeleteSessionResponseObject, error) {
	e := exchangeOf(ctx)
	if cookie, err := e.request.Cookie(sessionCookie); err == nil {
		if _, err := s.Store.SpendPass(ctx, store.SessionPass, cookie.Value); err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	e.setSessionCookie("", -time.Second)
	return openapi.DeleteSession204Response{}, nil
}

func (s *server) CreateSignInLink(ctx context.Context, _ openapi.CreateSignInLinkRequestObject) (openapi.CreateSignInLinkResponseObject, error) {
	code := rand.Text()
	expiry, err := s.Store.CreatePass(ctx, store.LinkPass, code, callerOf(ctx), linkLifetime)
	return openapi.CreateSignInLink201JSONResponse{Path: "/sign-in/" + code, ExpiresAt: expiry}, err
}

// FollowSignInLink opens the page with a spent link too: that browser is often signed in already.
func (s *server) FollowSignInLink(ctx context.Context, request openapi.FollowSignInLinkRequestObject) (openapi.FollowSignInLinkResponseObject, error) {
	target := valueOr(request.Params.Next, "/")
	token, err := s.Store.SpendPass(ctx, store.LinkPass, request.Code)
	if e := exchangeOf(ctx); err == nil {
		e.caller, e.target = token, "" // the code is a secret
		if _, err = s.Store.Audit(ctx, e.entry("followSignInLink", new(http.StatusSeeOther))); err == nil {
			err = s.signIn(ctx, token)
		}
	} else if errors.Is(err, store.ErrNotFound) {
		target, err = target+"?link=expired", nil
	}
	exchangeOf(ctx).header.Set("Location", target)
	return openapi.FollowSignInLink303Response{}, err
}

func (s *server) signIn(ctx context.Context, token store.Token) error {
	secret := rand.Text()
	if _, err := s.Store.CreatePass(ctx, store.SessionPass, secret, token, sessionLifetime); err != nil {
		return err
	}
	exchangeOf(ctx).setSessionCookie(secret, sessionLifetime)
	return nil
}

func (e *exchange) setSessionCookie(secret string, lifetime time.Duration) {
	cookie := http.Cookie{
		Name: sessionCookie, Value: secret, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: e.encrypted(),
	}
	e.header.Add("Set-Cookie", cookie.String())
}
