package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Event records one change to a job or a node. Ids follow commit order.
type Event struct {
	ID      int64
	At      time.Time
	Type    string
	Job     string
	Node    string
	Message string
}

// Events returns up to limit events after an id: one job's, or all if jobID is empty.
func (s *Store) Events(ctx context.Context, jobID string, after int64, limit int) ([]Event, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[Event], `
		SELECT id, at, type, coalesce(job_id, ''), coalesce(node, ''), message FROM events
		WHERE ($1 = '' OR job_id = $1) AND id > $2 ORDER BY id LIMIT $3`, planAfresh, jobID, after, limit)
}

// LastEventID returns the newest event's id, or 0.
func (s *Store) LastEventID(ctx context.Context) (int64, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[int64], `SELECT coalesce(max(id), 0) FROM events`)
}

// Stall is a time in which a job made no progress.
type Stall struct {
	ID        int64 // of its event
	FlaggedAt time.Time
	EndedAt   *time.Time
	Message   string
}

// Stalls returns up to limit of a job's stalls from before an id, newest first.
func (s *Store) Stalls(ctx context.Context, jobID string, before int64, limit int) ([]Stall, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[Stall], `
		SELECT id, at, (
			SELECT at FROM events WHERE job_id = $1 AND id > stall.id AND type IN ('job.moving', 'attempt.stopping', 'attempt.ended')
			ORDER BY id LIMIT 1
		), message FROM events stall WHERE job_id = $1 AND type = 'job.stalled' AND id < $2 ORDER BY id DESC LIMIT $3`, jobID, before, limit)
}
