package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Line is the jobs of one origin, which share a folder.
type Line struct {
	Owner  string    // of the first
	Began  time.Time // when that was submitted
	Jobs   []string  // oldest first
	Active string    // the one that has not ended, if any
	Nodes  []string  // of all their attempts, by name
}

// Line returns the line of resumed jobs that starts with a job.
func (s *Store) Line(ctx context.Context, origin string) (Line, error) {
	return queryOne(ctx, s.pool, pgx.RowToStructByPos[Line], `
		SELECT owner, created_at,
			ARRAY(SELECT id FROM jobs WHERE origin = $1 ORDER BY position),
			coalesce((SELECT id FROM jobs WHERE origin = $1 AND state IN ('queued', 'running')), ''),
			ARRAY(SELECT DISTINCT node FROM placements JOIN jobs j ON j.id = job_id WHERE j.origin = $1 ORDER BY node)
		FROM jobs WHERE id = $1`, origin)
}
