package api

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/rankyard/rankyard/store"
)

const sessionCookie = "rankyard_session"

var sameOrigin = http.NewCrossOriginProtection()

// authenticate returns the caller, if it has one of the credentials that a route accepts.
func (s *server) authenticate(r *http.Request, accepted openapi3.SecurityRequirements) (store.Token, error) {
	accepts := func(scheme string) bool {
		return slices.ContainsFunc(accepted, func(requirement openapi3.SecurityRequirement) bool {
			_, listed := requirement[scheme]
			return listed
		})
	}
	if len(accepted) == 0 {
		return store.Token{}, nil
	}
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token, err := s.Store.TokenBySecret(r.Context(), strings.TrimSpace(secret))
		switch {
		case errors.Is(err, store.ErrNotFound):
			err = problemf(http.StatusUnauthorized, "Authorization", "the token is unknown or has been revoked")
		case err != nil, accepts(string(token.Kind) + "Token"):
		case token.Kind == store.AgentToken:
			err = problemf(http.StatusForbidden, "Authorization", "an agent's token cannot call the user API")
		default:
			err = problemf(http.StatusForbidden, "Authorization", "this takes an agent's token; make one with: rankyard tokens create NAME --agent")
		}
		return token, err
	}
	cookie, err := r.Cookie(sessionCookie)
	if err != nil || !accepts("session") {
		return store.Token{}, problemf(http.StatusUnauthorized, "Authorization", "send a token as: Authorization: Bearer TOKEN")
	}
	// SameSite does not tell ports apart, so a page from another one would get the cookie sent.
	if sameOrigin.Check(r) != nil {
		return store.Token{}, problemf(http.StatusForbidden, "Origin", "a session cannot be used from another origin")
	}
	token, err := s.Store.TokenByPass(r.Context(), store.SessionPass, cookie.Value)
	if errors.Is(err, store.ErrNotFound) {
		err = problemf(http.StatusUnauthorized, "Cookie", "the session has ended; sign in again")
	}
	return token, err
}
