package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// CancelJob records the wish; the worker carries it out. It leaves an ended job alone.
func (s *Store) CancelJob(ctx context.Context, id, by string) error {
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `
			UPDATE jobs SET cancelled_by = $2, version = version + 1
			WHERE id = $1 AND cancelled_by = '' AND state IN ('queued', 'running')`, id, by)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
		c.emit(Event{Type: "job.cancelling", Job: id, Message: "cancelled by " + by})
		c.wake(TopicWorker)
		return c.commandJob(ctx, id)
	})
}

// StopJob records the wish that a job save and stop. It leaves an ended job alone.
func (s *Store) StopJob(ctx context.Context, id, by string) error {
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `
			UPDATE jobs SET stopped_by = $2, version = version + 1
			WHERE id = $1 AND stopped_by = '' AND state IN ('queued', 'running')`, id, by)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
		_, err = c.Exec(ctx, `UPDATE attempts SET stop_ordered = true WHERE job_id = $1 AND phase <> 'ended' AND failure IS NULL`, id)
		if err != nil {
			return err
		}
		c.emit(Event{Type: "job.stopping", Job: id, Message: by + " has asked it to save and stop"})
		c.wake(TopicWorker)
		return c.commandJob(ctx, id)
	})
}

// OrderSave asks a job's running attempt to save. It returns ErrConflict if there is none.
func (s *Store) OrderSave(ctx context.Context, id, by string) error {
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `UPDATE attempts SET saves = saves + 1 WHERE job_id = $1 AND phase = 'running'`, id)
		if err != nil {
			return err
		}
		if result.RowsAffected() == 0 {
			return ErrConflict
		}
		c.emit(Event{Type: "job.saving", Job: id, Message: by + " has asked it to save"})
		return c.commandJob(ctx, id)
	})
}

// commandJob reaches every node that is still at work on the job, if only flushing.
func (c *change) commandJob(ctx context.Context, id string) error {
	nodes, err := queryAll(ctx, c, pgx.RowTo[string], `SELECT DISTINCT node FROM placements WHERE job_id = $1 AND NOT ended`, id)
	c.command(nodes...)
	return err
}
