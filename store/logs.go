package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// AppendLogs stores a batch's lines, metrics, shuffles and registry records if it continues
// the node's log exactly, and in any case says where that log now stands.
func (s *Store) AppendLogs(ctx context.Context, node string, batch wire.Logs) (wire.Stored, error) {
	err := transact(ctx, s.pool, func(c *change) error {
		desired, err := queryOne(ctx, c, pgx.RowTo[bool], `
			UPDATE placements SET log_offset = $5, logs_stored = $6
			WHERE job_id = $1 AND attempt = $2 AND node = $3 AND log_offset = $4 AND NOT logs_stored
			RETURNING desired`, batch.Job, batch.Attempt, node, batch.From, batch.To, batch.Last)
		if err != nil {
			return err
		}
		if !desired {
			c.command(node)
		}
		if batch.Last {
			c.wake(TopicWorker)
		}
		if err := c.insertLines(ctx, batch); err != nil {
			return err
		}
		if err := c.insertMetrics(ctx, batch); err != nil {
			return err
		}
		if err := c.insertFolders(ctx, batch); err != nil {
			return err
		}
		if err := c.upsertShuffles(ctx, node, batch); err != nil {
			return err
		}
		if err := c.upsertTensors(ctx, node, batch); err != nil {
			return err
		}
		if err := c.upsertIndexVersions(ctx, batch); err != nil {
			return err
		}
		return c.registerCheckpoints(ctx, batch)
	})
	stored := wire.Stored{Key: batch.Key, Offset: batch.To, Complete: batch.Last}
	if !errors.Is(err, ErrNotFound) {
		return stored, err
	}
	err = s.pool.QueryRow(ctx, `SELECT log_offset, logs_stored FROM placements WHERE job_id = $1 AND attempt = $2 AND node = $3`,
		batch.Job, batch.Attempt, node).Scan(&stored.Offset, &stored.Complete)
	if errors.Is(err, pgx.ErrNoRows) {
		return wire.Stored{Key: batch.Key, Complete: true}, nil
	}
	return stored, err
}

func (c *change) insertLines(ctx context.Context, batch wire.Logs) error {
	if len(batch.Lines) == 0 {
		return nil
	}
	firstID, err := queryOne(ctx, c, pgx.RowTo[int64], `
		INSERT INTO logs VALUES ($1, $2) ON CONFLICT (job_id) DO UPDATE SET lines = logs.lines + $2
		RETURNING lines - $2 + 1`, batch.Job, len(batch.Lines))
	if err != nil {
		return err
	}
	c.wake(TopicLog(batch.Job))
	columns := []string{"job_id", "id", "attempt", "role", "rank", "stream", "at", "text", "partial"}
	_, err = c.CopyFrom(ctx, pgx.Identifier{"log_lines"}, columns, pgx.CopyFromSlice(len(batch.Lines), func(i int) ([]any, error) {
		line := batch.Lines[i]
		return []any{
			batch.Job, firstID + int64(i), batch.Attempt, line.Role, line.Rank,
			string(line.Stream), line.At, words.Storable(line.Text), line.Partial,
		}, nil
	}))
	if err != nil {
		return err
	}
	return c.dropReplacedLines(ctx, batch, firstID)
}

// dropReplacedLines keeps only the latest look of a progress bar.
func (c *change) dropReplacedLines(ctx context.Context, batch wire.Logs, firstID int64) error {
	type source struct {
		Role   string     `json:"role"`
		Rank   int        `json:"rank"`
		Stream job.Stream `json:"stream"`
	}
	type latest struct {
		source
		ID int64 `json:"id"`
	}
	bySource := map[source]latest{}
	for i, line := range batch.Lines {
		from := source{line.Role, line.Rank, line.Stream}
		bySource[from] = latest{from, firstID + int64(i)}
	}
	_, err := c.Exec(ctx, `
		WITH unfinished AS MATERIALIZED (SELECT id, role, rank, stream FROM log_lines WHERE job_id = $1 AND partial AND attempt = $2)
		DELETE FROM log_lines WHERE job_id = $1 AND id = ANY(ARRAY(
			SELECT unfinished.id FROM unfinished
			JOIN json_to_recordset($3) AS latest (role text, rank integer, stream text, id bigint) USING (role, rank, stream)
			WHERE unfinished.id < latest.id))`, batch.Job, batch.Attempt, slices.Collect(maps.Values(bySource)))
	return err
}
