package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

const maxShuffleNameBytes = 512

// ShufflePhases are all that a record can have, from the least advanced to the most.
var ShufflePhases = []job.ShufflePhase{
	job.ShuffleFailed, job.ShuffleAbandoned, job.ShuffleSurveying, job.ShuffleExchanging, job.ShuffleOrdering, job.ShuffleDone,
}

// Shuffle is one round, with the latest record of each node that has sent any.
type Shuffle struct {
	ID            int64
	Attempt       int
	Role, Name    string
	StartedAt     time.Time
	AttemptEnded  bool
	AttemptFailed bool
	Nodes         map[string]job.Shuffle
}

// upsertShuffles drops records that make no sense and mends odd text, or the batch would be sent for ever.
func (c *change) upsertShuffles(ctx context.Context, node string, batch wire.Logs) error {
	latest := map[[2]string]job.Shuffle{}
	for _, record := range batch.Shuffles {
		if slices.Contains(ShufflePhases, record.Phase) {
			record = storableShuffle(record)
			latest[[2]string{record.Role, record.Name}] = record
		}
	}
	if len(latest) == 0 {
		return nil
	}
	records := slices.Collect(maps.Values(latest))
	// All nodes insert the same rounds, so they do it in one order.
	_, err := c.Exec(ctx, `
		INSERT INTO shuffles (job_id, attempt, role, name, started_at)
		SELECT $1, $2, role, name, started_at FROM json_to_recordset($3) AS (role text, name text, started_at timestamptz)
		ORDER BY role, name ON CONFLICT DO NOTHING`, batch.Job, batch.Attempt, records)
	if err != nil {
		return err
	}
	_, err = c.Exec(ctx, `
		INSERT INTO shuffle_nodes
		SELECT (SELECT id FROM shuffles WHERE (job_id, attempt, role, name) = ($1, $2, record ->> 'role', record ->> 'name')), $3, record
		FROM json_array_elements($4) record
		ON CONFLICT (shuffle_id, node) DO UPDATE SET record = excluded.record`, batch.Job, batch.Attempt, node, records)
	return err
}

func storableShuffle(record job.Shuffle) job.Shuffle {
	record.Role, record.Name = storableUpTo(record.Role, maxKeyBytes), storableUpTo(record.Name, maxShuffleNameBytes)
	record.Error = words.Storable(record.Error)
	record.StartedAt, record.At = storableTime(record.StartedAt).UTC(), storableTime(record.At).UTC()
	return record
}

// Shuffles returns up to limit of a job's rounds, newest first: those after the one with an id, unless that is 0.
func (s *Store) Shuffles(ctx context.Context, jobID string, after int64, limit int) ([]Shuffle, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[Shuffle], `
		SELECT s.id, s.attempt, s.role, s.name, s.started_at, a.phase = 'ended', coalesce(json_typeof(a.failure) = 'object', false),
			(SELECT json_object_agg(node, record) FROM shuffle_nodes WHERE shuffle_id = s.id)
		FROM shuffles s JOIN attempts a ON (a.job_id, a.number) = (s.job_id, s.attempt)
		WHERE s.job_id = $1 AND ($2::bigint = 0 OR (s.started_at, s.id) < (SELECT started_at, id FROM shuffles WHERE id = $2))
		ORDER BY s.started_at DESC, s.id DESC LIMIT $3`, planAfresh, jobID, after, limit)
}
