package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Token is a credential, without its secret.
type Token struct {
	ID        int64
	Name      string
	Kind      TokenKind
	CreatedAt time.Time
}

// TokenKind says which routes a token opens.
type TokenKind string

// The kinds of token.
const (
	UserToken  TokenKind = "user"
	AgentToken TokenKind = "agent"
)

const tokenColumns = `t.id, t.name, t.kind, t.created_at`

var scanToken = pgx.RowToStructByPos[Token]

// Secrets are random and long, so a fast hash protects them as well as a slow one.
func hashOf(secret string) []byte {
	hash := sha256.Sum256([]byte(secret))
	return hash[:]
}

// CreateToken stores a secret's hash. It returns ErrConflict if the name is in use,
// or if the secret is or ever was.
func (s *Store) CreateToken(ctx context.Context, name string, kind TokenKind, secret string) (Token, error) {
	token, err := queryOne(ctx, s.pool, scanToken, `
		INSERT INTO tokens AS t (name, kind, hash) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING `+tokenColumns,
		name, kind, hashOf(secret))
	if errors.Is(err, ErrNotFound) {
		return token, ErrConflict
	}
	return token, err
}

// ReplaceToken is CreateToken that first revokes any token of that name.
func (s *Store) ReplaceToken(ctx context.Context, name string, kind TokenKind, secret string) error {
	return transact(ctx, s.pool, func(c *change) error {
		var batch pgx.Batch
		batch.Queue(`UPDATE tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL`, name)
		batch.Queue(`INSERT INTO tokens (name, kind, hash) VALUES ($1, $2, $3)`, name, kind, hashOf(secret))
		return c.SendBatch(ctx, &batch).Close()
	})
}

// TokenBySecret returns the token, unless it was revoked.
func (s *Store) TokenBySecret(ctx context.Context, secret string) (Token, error) {
	return queryOne(ctx, s.pool, scanToken,
		`SELECT `+tokenColumns+` FROM tokens t WHERE hash = $1 AND revoked_at IS NULL`, hashOf(secret))
}

// Tokens lists up to limit tokens in force whose names come after the given one.
// An empty kind selects both.
func (s *Store) Tokens(ctx context.Context, kind TokenKind, after string, limit int) ([]Token, error) {
	return queryAll(ctx, s.pool, scanToken, `
		SELECT `+tokenColumns+` FROM tokens t
		WHERE revoked_at IS NULL AND ($1 = '' OR kind = $1) AND name > $2 ORDER BY name LIMIT $3`, kind, after, limit)
}

// RevokeToken ends a token. It returns ErrConflict for the last user token, without
// which nobody could make another.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return transact(ctx, s.pool, func(c *change) error {
		if _, err := c.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, tokensLock); err != nil {
			return err
		}
		userRemains, err := queryOne(ctx, c, pgx.RowTo[bool], `
			UPDATE tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL
			RETURNING EXISTS (SELECT FROM tokens WHERE kind = 'user' AND revoked_at IS NULL AND name <> $1)`, name)
		if err == nil && !userRemains {
			return ErrConflict
		}
		return err
	})
}
