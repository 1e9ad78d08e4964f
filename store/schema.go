package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/migrations"
)

const schemaPollInterval = 500 * time.Millisecond

// AwaitNewerSchema returns a migrations.Newer once a later release has migrated the database, or nil when ctx ends.
func (s *Store) AwaitNewerSchema(ctx context.Context) error {
	for wake.Sleep(ctx, schemaPollInterval) {
		// A step that is under way may yet be rolled back.
		version, err := queryOne(ctx, s.pool, pgx.RowTo[int], `SELECT version - dirty::int FROM schema_migrations`)
		if err == nil && version > migrations.Newest() {
			return migrations.Newer(version)
		}
	}
	return nil
}
