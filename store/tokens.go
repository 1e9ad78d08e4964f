package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Token is a credential, without its secret.
type Token struct {
	ID        int64
	Name      string
	User      string // owns the jobs that it submits
	Role      Role
	CreatedAt time.Time
	ExpiresAt *time.Time
}

// Role says which routes a token opens.
type Role string

// The roles. Those of users each include the one before.
const (
	Viewer Role = "viewer"
	Member Role = "member"
	Admin  Role = "admin"

	JoinRole Role = "join" // can be traded for a node's credential
	NodeRole Role = "node" // speaks for the node that it is named after
)

var userRoles = []Role{Viewer, Member, Admin}

// OfUser reports whether a role is a person's, and not a machine's.
func (r Role) OfUser() bool { return slices.Contains(userRoles, r) }

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	return r == other || other.OfUser() && slices.Index(userRoles, r) > slices.Index(userRoles, other)
}

const (
	tokenColumns = `t.id, t.name, t.user_name, t.role, t.created_at, t.expires_at`
	tokenInForce = `t.revoked_at IS NULL AND (t.expires_at IS NULL OR t.expires_at > now())`
)

var scanToken = pgx.RowToStructByPos[Token]

// Hash is all that is stored of a secret. Secrets are random and long, so a fast hash protects them as well as a slow one.
type Hash [sha256.Size]byte

// HashOf returns a secret's hash.
func HashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

func hashOf(secret string) []byte {
	hash := HashOf(secret)
	return hash[:]
}

// NewToken is a token to be stored.
type NewToken struct {
	Name     string
	User     string // by default its name
	Role     Role
	Secret   string
	Lifetime time.Duration // 0 for no end
}

// String leaves out the secret.
func (t NewToken) String() string {
	return t.Name + " role=" + string(t.Role) + " user=" + cmp.Or(t.User, t.Name)
}

// CreateToken returns ErrConflict if a token in force has the name, or if any ever had the secret.
func (s *Store) CreateToken(ctx context.Context, fresh NewToken) (Token, error) {
	return s.createToken(ctx, fresh, `expires_at <= now()`)
}

// ReplaceToken is CreateToken that first revokes any token of that name.
func (s *Store) ReplaceToken(ctx context.Context, fresh NewToken) (Token, error) {
	return s.createToken(ctx, fresh, `true`)
}

func (s *Store) createToken(ctx context.Context, fresh NewToken, givesWay string) (token Token, err error) {
	err = transact(ctx, s.pool, func(c *change) error {
		_, err := c.Exec(ctx, `UPDATE tokens SET revoked_at = now() WHERE name = $1 AND role <> 'node' AND revoked_at IS NULL AND `+givesWay, fresh.Name)
		if err == nil {
			token, err = c.insertToken(ctx, fresh)
		}
		return err
	})
	return token, err
}

func (c *change) insertToken(ctx context.Context, fresh NewToken) (Token, error) {
	token, err := queryOne(ctx, c, scanToken, `
		INSERT INTO tokens AS t (name, user_name, role, hash, expires_at) VALUES ($1, $2, $3, $4, now() + nullif($5, interval '0'))
		ON CONFLICT DO NOTHING RETURNING `+tokenColumns, fresh.Name, cmp.Or(fresh.User, fresh.Name), fresh.Role, hashOf(fresh.Secret), fresh.Lifetime)
	if errors.Is(err, ErrNotFound) {
		return token, ErrConflict
	}
	return token, err
}

// ErrExpired comes with a token whose time is over.
var ErrExpired = errors.New("the token has expired")

// TokenBySecret returns a token that is in force. For a node's that has been revoked, the error is ErrRemoved.
func (s *Store) TokenBySecret(ctx context.Context, secret string) (Token, error) {
	type row struct {
		Token
		InForce, Revoked bool
	}
	found, err := queryOne(ctx, s.pool, pgx.RowToStructByPos[row],
		`SELECT `+tokenColumns+`, `+tokenInForce+`, revoked_at IS NOT NULL FROM tokens t WHERE hash = $1`, hashOf(secret))
	switch {
	case err != nil || found.InForce:
		return found.Token, err
	case !found.Revoked:
		return found.Token, ErrExpired
	case found.Role == NodeRole:
		return found.Token, ErrRemoved
	default:
		return Token{}, ErrNotFound
	}
}

// Lapsed returns those of the hashes whose tokens or sessions are no longer in force.
func (s *Store) Lapsed(ctx context.Context, hashes []Hash) ([]Hash, error) {
	asked := make([][]byte, len(hashes))
	for i := range hashes {
		asked[i] = hashes[i][:]
	}
	return queryAll(ctx, s.pool, func(row pgx.CollectableRow) (Hash, error) {
		hash, err := pgx.RowTo[[]byte](row)
		if err != nil {
			return Hash{}, err
		}
		return Hash(hash), nil
	}, `
		SELECT asked FROM unnest($1::bytea[]) asked
		WHERE NOT EXISTS (SELECT FROM tokens t WHERE hash = asked AND `+tokenInForce+`)
			AND NOT EXISTS (SELECT FROM passes p, tokens t WHERE p.hash = asked AND `+passInForce+`)`, asked)
}

// Tokens lists up to limit tokens that are not revoked, nor nodes', and whose names come after the given one.
// An empty role selects all.
func (s *Store) Tokens(ctx context.Context, role Role, after string, limit int) ([]Token, error) {
	return queryAll(ctx, s.pool, scanToken, `
		SELECT `+tokenColumns+` FROM tokens t
		WHERE revoked_at IS NULL AND role <> 'node' AND $1 IN ('', role) AND name > $2 ORDER BY name LIMIT $3`, role, after, limit)
}

const anAdminRemains = `SELECT EXISTS (SELECT FROM tokens t WHERE role = 'admin' AND ` + tokenInForce + `)`

// HasAdmin reports whether anybody can make tokens.
func (s *Store) HasAdmin(ctx context.Context) (bool, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[bool], anAdminRemains)
}

// RevokeToken ends a token. It returns ErrConflict for the last admin's, without which nobody could make another.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return transact(ctx, s.pool, func(c *change) error {
		if _, err := c.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, tokensLock); err != nil {
			return err
		}
		c.wake(TopicRevocations)
		role, err := queryOne(ctx, c, pgx.RowTo[Role],
			`UPDATE tokens SET revoked_at = now() WHERE name = $1 AND role <> 'node' AND revoked_at IS NULL RETURNING role`, name)
		if err != nil || role != Admin {
			return err
		}
		if remains, err := queryOne(ctx, c, pgx.RowTo[bool], anAdminRemains); !remains {
			return cmp.Or(err, ErrConflict)
		}
		return nil
	})
}
