package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/rankyard/rankyard/store"
)

const sessionCookie = "rankyard_session"

var sameOrigin = http.NewCrossOriginProtection()

// credential is what a request has brought, as yet unchecked.
type credential struct {
	secret  string
	session bool // or else it is a token
}

func credentialOf(r *http.Request, accepted openapi3.SecurityRequirements) (credential, error) {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return credential{secret: strings.TrimSpace(secret)}, nil
	}
	cookie, err := r.Cookie(sessionCookie)
	if err != nil || !slices.ContainsFunc(accepted, func(schemes openapi3.SecurityRequirement) bool { return schemes["session"] != nil }) {
		return credential{}, problemf(http.StatusUnauthorized, "Authorization", "send a token as: Authorization: Bearer TOKEN")
	}
	// SameSite does not tell ports apart, so a page from another one would get the cookie sent.
	if sameOrigin.Check(r) != nil {
		return credential{}, problemf(http.StatusForbidden, "Origin", "a session cannot be used from another origin")
	}
	return credential{secret: cookie.Value, session: true}, nil
}

// authenticate finds out who is calling, and counts the request against their limits until leave is called.
func (s *server) authenticate(e *exchange, operation *openapi3.Operation) (leave func(), err error) {
	accepted := *cmp.Or(operation.Security, &s.definition.Security)
	if len(accepted) == 0 {
		return func() {}, nil
	}
	brought, err := credentialOf(e.request, accepted)
	if err != nil {
		return nil, err
	}
	e.hash = store.HashOf(brought.secret)
	refusal := s.gate.Check(e.request.Context(), e.address(), func() bool {
		e.caller, err = s.tokenOf(e, brought)
		_, wrong := errors.AsType[*problem](err)
		return wrong
	})
	if err = cmp.Or(refusal, err); err != nil {
		return nil, err
	}
	return s.gate.Enter(e.caller.ID)
}

func (s *server) tokenOf(e *exchange, brought credential) (store.Token, error) {
	if brought.session {
		token, err := s.Store.TokenByPass(e.request.Context(), store.SessionPass, brought.secret)
		if errors.Is(err, store.ErrNotFound) {
			err = problemf(http.StatusUnauthorized, "Cookie", "the session has ended; sign in again")
		}
		return token, err
	}
	switch token, err := s.Store.TokenBySecret(e.request.Context(), brought.secret); {
	case errors.Is(err, store.ErrNotFound):
		return token, problemf(http.StatusUnauthorized, "Authorization", "the token is unknown or has been revoked")
	case errors.Is(err, store.ErrRemoved):
		return token, problemf(http.StatusGone, "Authorization", "%s has been removed from the cluster", token.Name)
	case errors.Is(err, store.ErrExpired):
		return token, problemf(http.StatusUnauthorized, "Authorization", "the token %s expired at %s; an admin can make another", token.Name, token.ExpiresAt.UTC().Format(time.RFC3339))
	default:
		return token, err
	}
}
