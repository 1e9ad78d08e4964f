package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// AuditEntry says who did what, or tried to.
type AuditEntry struct {
	ID      int64
	At      time.Time
	User    string
	Token   string
	Address string
	Action  string
	Target  string
	Status  *int // of the answer; nil while there is none
}

const (
	maxTargetBytes = 1024
	// An entry does not wait for the disk: the commit of what it announces takes it there too.
	withoutWaiting = `set_config('synchronous_commit', 'off', true) IS NOT NULL`
)

// Audit stores an entry, before the deed, and returns its id.
func (s *Store) Audit(ctx context.Context, e AuditEntry) (int64, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[int64], `
		INSERT INTO audit (user_name, token, address, action, target, status) SELECT $1, $2, $3, $4, $5, $6::integer WHERE `+withoutWaiting+`
		RETURNING id`, e.User, e.Token, e.Address, e.Action, storableUpTo(e.Target, maxTargetBytes), e.Status)
}

// CompleteAudit adds how it went.
func (s *Store) CompleteAudit(ctx context.Context, id int64, target string, status int) error {
	_, err := s.pool.Exec(ctx, `UPDATE audit SET target = $2, status = $3 WHERE id = $1 AND `+withoutWaiting, id, storableUpTo(target, maxTargetBytes), status)
	return err
}

// AuditFilter selects entries. Its empty texts select all.
type AuditFilter struct {
	User   string
	Search string // in the action or the target
	Before int64
	Limit  int
}

// AuditTrail lists entries, newest first.
func (s *Store) AuditTrail(ctx context.Context, f AuditFilter) ([]AuditEntry, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[AuditEntry], `
		SELECT id, at, user_name, token, address, action, target, status FROM audit
		WHERE ($1 = '' OR user_name = $1) AND ($2 = '' OR action || ' ' || target ILIKE $2) AND id < $3 ORDER BY id DESC LIMIT $4`,
		planAfresh, f.User, containing(f.Search), f.Before, f.Limit)
}
