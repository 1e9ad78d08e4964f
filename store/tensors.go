package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// Tensor is a live tensor, with the latest record of each node that has sent any.
type Tensor struct {
	ID      int64
	Attempt int
	Shards  map[string]job.TensorShard
}

// upsertTensors keeps a row for each shard that the node still has. It mends odd text, or the batch would be sent for ever.
func (c *change) upsertTensors(ctx context.Context, node string, batch wire.Logs) error {
	if batch.Last {
		_, err := c.Exec(ctx, `DELETE FROM tensor_shards WHERE job_id = $1 AND attempt = $2 AND node = $3`, batch.Job, batch.Attempt, node)
		return err
	}
	if len(batch.Tensors) == 0 {
		return nil
	}
	live, freed := map[int64]job.TensorShard{}, []int64{}
	for _, record := range batch.Tensors {
		record.Name, record.Type, record.At = words.Storable(record.Name), words.Storable(record.Type), storableTime(record.At).UTC()
		if live[record.ID] = record; record.Freed {
			freed = append(freed, record.ID)
		}
	}
	for _, id := range freed {
		delete(live, id)
	}
	_, err := c.Exec(ctx, `
		WITH freed AS (DELETE FROM tensor_shards WHERE job_id = $1 AND attempt = $2 AND node = $3 AND id = ANY($4))
		INSERT INTO tensor_shards SELECT $1, $2, (record ->> 'id')::bigint, $3, record ->> 'name', record FROM json_array_elements($5) record
		ON CONFLICT (job_id, attempt, id, node) DO UPDATE SET record = excluded.record`,
		batch.Job, batch.Attempt, node, freed, slices.Collect(maps.Values(live)))
	return err
}

// dropTensors is for the nodes that will never send the end of their log. It wants the latest
// attempt's placements locked, as a batch does.
func (c *change) dropTensors(ctx context.Context, jobID string) error {
	_, err := c.Exec(ctx, `
		DELETE FROM tensor_shards WHERE job_id = $1 AND attempt = (SELECT max(number) FROM attempts WHERE job_id = $1)`, jobID)
	return err
}

// Tensors returns up to limit of the tensors of a job's running attempt, oldest first, from an id on.
// A name means its newest tensor: a node that lags may not yet have said that an older one is freed.
func (s *Store) Tensors(ctx context.Context, jobID string, from int64, limit int) ([]Tensor, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[Tensor], `
		SELECT id, attempt, json_object_agg(node, record) FROM (
			SELECT t.*, max(id) OVER (PARTITION BY name) AS newest
			FROM tensor_shards t JOIN attempts a ON (a.job_id, a.number) = (t.job_id, t.attempt)
			WHERE t.job_id = $1 AND a.phase = 'running'
		) shards WHERE id = newest AND id >= $2 GROUP BY id, attempt ORDER BY id LIMIT $3`, jobID, from, limit)
}
