package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Certificate returns the cluster's generated certificate with its key, which is the proposed one if there was none.
func (s *Store) Certificate(ctx context.Context, proposed string) (string, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[string],
		`INSERT INTO certificate (pem) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET pem = certificate.pem RETURNING pem`, proposed)
}
