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

const (
	rowsPerGroup  = 20_000 // of lines and points, after which a transaction takes no more batches
	rowsPerRecord = 50     // which has statements of its own
)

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

func (b nodeLogs) records() int {
	return len(b.Checkpoints) + len(b.Folders) + len(b.Shuffles) + len(b.Tensors) + len(b.Indexes)
}

func (b nodeLogs) share() float64 {
	return float64(len(b.Lines)+b.points()+rowsPerRecord*b.records()) / rowsPerGroup
}

// AppendLogs stores a batch's lines, metrics, shuffles and registry records if it continues
// the node's log exactly, and in any case says where that log now stands.
func (s *Store) AppendLogs(ctx context.Context, node string, batch wire.Logs) (wire.Stored, error) {
	return s.logs.call(ctx, nodeLogs{batch, node})
}

func (s *Store) appendLogs(ctx context.Context, batches []nodeLogs) (stored []wire.Stored, err error) {
	err = transact(ctx, s.pool, func(c *change) (err error) {
		var taken []nodeLogs
		if taken, stored, err = c.advanceSpools(ctx, batches); err != nil || len(taken) == 0 {
			return err
		}
		if err := c.insertLines(ctx, taken); err != nil {
			return err
		}
		if err := c.insertMetrics(ctx, taken); err != nil {
			return err
		}
		return c.takeRecords(ctx, slices.DeleteFunc(taken, func(batch nodeLogs) bool { return batch.records() == 0 && !batch.Last }))
	})
	return stored, err
}

// takeRecords stores what batches have besides lines and metrics. Their rows come in no one order, so replicas take turns.
func (c *change) takeRecords(ctx context.Context, batches []nodeLogs) (err error) {
	if len(batches) > 0 {
		_, err = c.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, recordsLock)
	}
	for _, batch := range batches {
		if err == nil {
			err = c.takeRecordsOf(ctx, batch)
		}
	}
	return err
}

func (c *change) takeRecordsOf(ctx context.Context, batch nodeLogs) error {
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

// countByJob leaves out the jobs that have none.
func countByJob(batches []nodeLogs, in func(nodeLogs) int) (counts map[string]int, total int) {
	counts = map[string]int{}
	for _, batch := range batches {
		if count := in(batch); count > 0 {
			counts[batch.Job] += count
			total += count
		}
	}
	return counts, total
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

func (c *change) insertLines(ctx context.Context, batches []nodeLogs) error {
	counts, total := countByJob(batches, func(batch nodeLogs) int { return len(batch.Lines) })
	if total == 0 {
		return nil
	}
	lastIDs, err := c.reserveIDs(ctx, "logs", "lines", counts)
	if err != nil {
		return err
	}
	lines := make([]jobLine, 0, total)
	for _, batch := range batches {
		for i := range batch.Lines {
			lastIDs[batch.Job]++
			lines = append(lines, jobLine{batch.Key, lastIDs[batch.Job], &batch.Lines[i]})
		}
	}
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
