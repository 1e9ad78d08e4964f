package store

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
)

const bundleChunkBytes = 1 << 20

// bundleLease is for how long a bundle stays at least, once someone has been told that it is there.
const bundleLease = time.Hour

// BundleSize returns the size of a stored bundle in bytes, and renews its lease. For one that has expired, the error is Removed.
func (s *Store) BundleSize(ctx context.Context, digest string) (int64, error) {
	// Not at every call, or all of a job's nodes would queue for the row.
	_, err := s.pool.Exec(ctx, `
		UPDATE bundles SET needed_at = now() WHERE digest = $1 AND removal IS NULL AND needed_at < now() - interval '1 minute'`, digest)
	if err != nil {
		return 0, err
	}
	return queryOne(ctx, s.pool, func(row pgx.CollectableRow) (size int64, err error) {
		var removal *Removed
		if err = row.Scan(&size, &removal); removal != nil {
			return 0, *removal
		}
		return size, err
	}, `SELECT bytes, removal FROM bundles WHERE digest = $1`, digest)
}

// SaveBundle stores a bundle whole or not at all, unless it is there already.
// The caller has checked the digest.
func (s *Store) SaveBundle(ctx context.Context, digest string, size int64, content io.Reader) error {
	if _, err := s.BundleSize(ctx, digest); !errors.Is(err, ErrNotFound) {
		return err
	}
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `
			INSERT INTO bundles AS b (digest, bytes) VALUES ($1, $2)
			ON CONFLICT (digest) DO UPDATE SET removal = NULL, needed_at = now() WHERE b.removal IS NOT NULL`, digest, size)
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
