package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// PassKind says what a short-lived stand-in for a token is good for.
type PassKind string

// The kinds of pass.
const (
	SessionPass PassKind = "session"
	LinkPass    PassKind = "link"
)

// CreatePass stores the hash of a secret that stands in for a token, and returns when it expires.
func (s *Store) CreatePass(ctx context.Context, kind PassKind, secret string, token Token, lifetime time.Duration) (time.Time, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[time.Time], `
		WITH swept AS (DELETE FROM passes WHERE expires_at < now())
		INSERT INTO passes (hash, kind, token_id, expires_at) VALUES ($1, $2, $3, now() + $4) RETURNING expires_at`,
		hashOf(secret), kind, token.ID, lifetime)
}

const (
	passInForce = `p.expires_at > now() AND t.id = p.token_id AND ` + tokenInForce
	validPass   = `p.hash = $1 AND p.kind = $2 AND ` + passInForce
)

// TokenByPass returns the token that a pass stands in for.
func (s *Store) TokenByPass(ctx context.Context, kind PassKind, secret string) (Token, error) {
	return queryOne(ctx, s.pool, scanToken, `SELECT `+tokenColumns+` FROM passes p, tokens t WHERE `+validPass, hashOf(secret), kind)
}

// SpendPass is TokenByPass for the last time.
func (s *Store) SpendPass(ctx context.Context, kind PassKind, secret string) (Token, error) {
	return queryOne(ctx, s.pool, scanToken,
		`DELETE FROM passes p USING tokens t WHERE `+validPass+` RETURNING `+tokenColumns, hashOf(secret), kind)
}
