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

// A transaction takes no more batches once it has this many lines and points, since reports wait for its placements.
const rowsPerGroup = 20_000

// nodeLogs is a batch, and who has sent it.
type nodeLogs struct {
	wire.Logs
	node string
}

func (b nodeLogs) placement() placementKey { return placementKey{b.Key, b.node} }

func (b nodeLogs) points() (count int) {
	for _, record := range b.Metrics {
		count += len(record.Values)
	}
	return count
}

func (b nodeLogs) share() float64 { return float64(len(b.Lines)+b.points()) / rowsPerGroup }

// AppendLogs stores a batch's lines, metrics, shuffles and registry records if it continues
// the node's log exactly, and in any case says where that log now stands.
func (s *Store) AppendLogs(ctx context.Context, node string, batch wire.Logs) (wire.Stored, error) {
	return s.logs.call(ctx, nodeLogs{batch, node})
}

func (s *Store) appendLogs(ctx context.Context, batches []nodeLogs) (stored []wire.Stored, err error) {
	err = transact(ctx, s.pool, func(c *change) (err error) {
		var taken []nodeLogs
		if taken, stored, err = c.advanceOffsets(ctx, batches); err != nil || len(taken) == 0 {
			return err
		}
		if err := c.insertLines(ctx, taken); err != nil {
			return err
		}
		if err := c.insertMetrics(ctx, taken); err != nil {
			return err
		}
		for _, batch := range taken {
			if err := c.takeRecords(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
	return stored, err
}

// advanceOffsets returns the batches that continue their logs, and the answers to all.
func (c *change) advanceOffsets(ctx context.Context, batches []nodeLogs) (taken []nodeLogs, stored []wire.Stored, err error) {
	placements, err := c.lockPlacements(ctx, column(batches, nodeLogs.placement))
	if err != nil {
		return nil, nil, err
	}
	for _, batch := range batches {
		p := placements[batch.placement()]
		if p == nil {
			stored = append(stored, wire.Stored{Key: batch.Key, Complete: true})
			continue
		}
		if p.logOffset == batch.From && !p.logsStored {
			taken, p.logOffset, p.logsStored = append(taken, batch), batch.To, batch.Last
			if !p.desired() {
				c.command(batch.node)
			}
			if batch.Last {
				c.wake(TopicWorker)
			}
		}
		stored = append(stored, wire.Stored{Key: batch.Key, Offset: p.logOffset, Complete: p.logsStored})
	}
	keys := column(taken, nodeLogs.placement)
	_, err = c.Exec(ctx, `
		UPDATE placements SET log_offset = up_to, logs_stored = complete
		FROM unnest($1::text[], $2::int[], $3::text[], $4::bigint[], $5::boolean[]) AS sent (j, a, n, up_to, complete)
		WHERE (job_id, attempt, node) = (j, a, n)`,
		keyArguments(keys,
			column(keys, func(k placementKey) int64 { return placements[k].logOffset }),
			column(keys, func(k placementKey) bool { return placements[k].logsStored }),
		)...)
	return taken, stored, err
}

// takeRecords stores what a batch has besides lines and metrics.
func (c *change) takeRecords(ctx context.Context, batch nodeLogs) error {
	if err := c.insertFolders(ctx, batch.Logs); err != nil {
		return err
	}
	if err := c.upsertShuffles(ctx, batch.node, batch.Logs); err != nil {
		return err
	}
	if err := c.upsertTensors(ctx, batch.node, batch.Logs); err != nil {
		return err
	}
	if err := c.upsertIndexVersions(ctx, batch.Logs); err != nil {
		return err
	}
	return c.registerCheckpoints(ctx, batch.Logs)
}

// reserveIDs raises jobs' counters in a table, and returns the ids that the new ones follow.
// The rows stay locked, which makes ids follow commit order.
func (c *change) reserveIDs(ctx context.Context, table, counter string, counts map[string]int) (map[string]int64, error) {
	jobs := slices.Sorted(maps.Keys(counts))
	rows, err := c.Query(ctx, `
		INSERT INTO `+table+` AS t (job_id, `+counter+`) SELECT * FROM unnest($1::text[], $2::bigint[])
		ON CONFLICT (job_id) DO UPDATE SET `+counter+` = t.`+counter+` + excluded.`+counter+` RETURNING job_id, `+counter,
		jobs, column(jobs, func(id string) int { return counts[id] }))
	if err != nil {
		return nil, err
	}
	lastIDs, jobID, reserved := map[string]int64{}, "", int64(0)
	_, err = pgx.ForEachRow(rows, []any{&jobID, &reserved}, func() error {
		lastIDs[jobID] = reserved - int64(counts[jobID])
		return nil
	})
	return lastIDs, err
}

// lineSource is one stream of one rank.
type lineSource struct {
	wire.Key
	role   string
	rank   int
	stream job.Stream
}

// jobLine is a line on its way in.
type jobLine struct {
	wire.Key
	id int64
	*job.LogLine
}

// insertLines locks the logs of jobs without new lines too, so that no two replicas take one job's records in different orders.
func (c *change) insertLines(ctx context.Context, batches []nodeLogs) error {
	counts, total := map[string]int{}, 0
	for _, batch := range batches {
		counts[batch.Job] += len(batch.Lines)
		total += len(batch.Lines)
	}
	lastIDs, err := c.reserveIDs(ctx, "logs", "lines", counts)
	if err != nil || total == 0 {
		return err
	}
	lines := make([]jobLine, 0, total)
	for _, batch := range batches {
		for i := range batch.Lines {
			lastIDs[batch.Job]++
			lines = append(lines, jobLine{batch.Key, lastIDs[batch.Job], &batch.Lines[i]})
		}
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	for jobID := range counts {
		c.wake(TopicLog(jobID))
	}
	columns := []string{"job_id", "id", "attempt", "role", "rank", "stream", "at", "text", "partial"}
	_, err = c.CopyFrom(ctx, pgx.Identifier{"log_lines"}, columns, pgx.CopyFromSlice(total, func(i int) ([]any, error) {
		line := lines[i]
		return []any{line.Job, line.id, line.Attempt, line.Role, line.Rank, string(line.Stream), line.At, words.Storable(line.Text), line.Partial}, nil
	}))
	if err != nil {
		return err
	}
	return c.dropReplacedLines(ctx, slices.Collect(maps.Keys(counts)), lines)
}

// dropReplacedLines keeps only the latest look of a progress bar.
func (c *change) dropReplacedLines(ctx context.Context, jobs []string, added []jobLine) error {
	type unfinished struct {
		lineSource
		id int64
	}
	bars, err := queryAll(ctx, c, func(row pgx.CollectableRow) (bar unfinished, err error) {
		err = row.Scan(&bar.Job, &bar.Attempt, &bar.role, &bar.rank, &bar.stream, &bar.id)
		return bar, err
	}, `SELECT job_id, attempt, role, rank, stream, id FROM log_lines WHERE job_id = ANY($1) AND partial`, planAfresh, jobs)
	if len(bars) == 0 {
		return err
	}
	latest := map[lineSource]int64{}
	for _, line := range added {
		latest[lineSource{line.Key, line.Role, line.Rank, line.Stream}] = line.id
	}
	replaced := slices.DeleteFunc(bars, func(bar unfinished) bool { return bar.id >= latest[bar.lineSource] })
	_, err = c.Exec(ctx, `DELETE FROM log_lines WHERE partial AND (job_id, id) IN (SELECT * FROM unnest($1::text[], $2::bigint[]))`, planAfresh,
		column(replaced, func(bar unfinished) string { return bar.Job }), column(replaced, func(bar unfinished) int64 { return bar.id }))
	return err
}
