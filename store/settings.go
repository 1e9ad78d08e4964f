package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

// ChangeSettings replaces some members of a named JSON object, which all replicas share.
func (s *Store) ChangeSettings(ctx context.Context, name string, members any) error {
	_, err := s.pool.Exec(ctx, `
		INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = settings.value || excluded.value`, name, members)
	return err
}

// ReadSettings fills in the members that have ever been set.
func (s *Store) ReadSettings(ctx context.Context, name string, into any) error {
	value, err := queryOne(ctx, s.pool, pgx.RowTo[[]byte], `SELECT coalesce((SELECT value FROM settings WHERE name = $1), '{}')`, name)
	if err != nil {
		return err
	}
	return json.Unmarshal(value, into)
}
