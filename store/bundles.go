package store

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"
)

const bundleChunkBytes = 1 << 20

// BundleSize returns the size of a stored bundle in bytes.
func (s *Store) BundleSize(ctx context.Context, digest string) (int64, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[int64], `SELECT bytes FROM bundles WHERE digest = $1`, digest)
}

// SaveBundle stores a bundle whole or not at all, unless it is there already.
// The caller has checked the digest.
func (s *Store) SaveBundle(ctx context.Context, digest string, size int64, content io.Reader) error {
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `INSERT INTO bundles (digest, bytes) VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, size)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
		buffer := make([]byte, bundleChunkBytes)
		for number := 0; size > 0; number++ {
			chunk := buffer[:min(size, bundleChunkBytes)]
			if _, err := io.ReadFull(content, chunk); err != nil {
				return err
			}
			if _, err := c.Exec(ctx, `INSERT INTO bundle_chunks VALUES ($1, $2, $3)`, digest, number, chunk); err != nil {
				return err
			}
			size -= int64(len(chunk))
		}
		return nil
	})
}

// WriteBundle copies a bundle to w. It holds no connection while w is slow.
func (s *Store) WriteBundle(ctx context.Context, digest string, w io.Writer) error {
	for number := 0; ; number++ {
		chunk, err := queryOne(ctx, s.pool, pgx.RowTo[[]byte],
			`SELECT data FROM bundle_chunks WHERE digest = $1 AND number = $2`, digest, number)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
}
