package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
)

// advanceSpools returns the batches that continue their logs, and the answers to all.
func (c *change) advanceSpools(ctx context.Context, batches []nodeLogs) (taken []nodeLogs, stored []wire.Stored, err error) {
	offsets, err := c.lockSpools(ctx, column(batches, nodeLogs.placement))
	if err != nil {
		return nil, nil, err
	}
	var completed []placementKey
	for _, batch := range batches {
		key := batch.placement()
		offset, open := offsets[key]
		if open && offset == batch.From {
			taken, offset, open = append(taken, batch), batch.To, !batch.Last
			if offsets[key] = offset; !open {
				delete(offsets, key)
				completed = append(completed, key)
			}
		}
		stored = append(stored, wire.Stored{Key: batch.Key, Offset: offset, Complete: !open})
	}
	keys := slices.Collect(maps.Keys(offsets))
	_, err = c.Exec(ctx, `
		UPDATE spools SET up_to = reached FROM unnest($1::text[], $2::int[], $3::text[], $4::bigint[]) AS sent (j, a, n, reached)
		WHERE (job_id, attempt, node) = (j, a, n) AND up_to <> reached`,
		keyArguments(keys, column(keys, func(k placementKey) int64 { return offsets[k] }))...)
	if err == nil && len(completed) > 0 {
		err = c.completeSpools(ctx, completed)
	}
	return taken, stored, err
}

// lockSpools returns the offsets of those that the server wants more of.
func (c *change) lockSpools(ctx context.Context, keys []placementKey) (map[placementKey]int64, error) {
	rows, err := c.Query(ctx, `
		SELECT s.* FROM unnest($1::text[], $2::int[], $3::text[]) AS wanted (j, a, n), LATERAL (
			SELECT job_id, attempt, node, up_to FROM spools WHERE (job_id, attempt, node) = (j, a, n) FOR UPDATE) s`,
		keyArguments(slices.SortedFunc(slices.Values(keys), placementKey.compare))...)
	if err != nil {
		return nil, err
	}
	offsets, key, offset := make(map[placementKey]int64, len(keys)), placementKey{}, int64(0)
	_, err = pgx.ForEachRow(rows, []any{&key.Job, &key.Attempt, &key.node, &offset}, func() error {
		offsets[key] = offset
		return nil
	})
	return offsets, err
}

func (c *change) completeSpools(ctx context.Context, keys []placementKey) error {
	placements, err := c.lockPlacements(ctx, keys)
	if err != nil {
		return err
	}
	for _, p := range placements {
		if p.logsStored = true; !p.desired() {
			c.command(p.node)
		}
	}
	c.wake(TopicWorker)
	const completed = ` WHERE (job_id, attempt, node) IN (SELECT * FROM unnest($1::text[], $2::int[], $3::text[]))`
	_, err = c.Exec(ctx, `WITH dropped AS (DELETE FROM spools`+completed+`) UPDATE placements SET logs_stored = true`+completed, keyArguments(keys)...)
	return err
}
