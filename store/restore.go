package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// A database that was restored does not know what its jobs have done since the back-up. One that waits in it may have
// finished, and would overwrite its results; one that runs may be some attempts further, whose numbers would be dealt
// again. So a job goes on only if its nodes say that the very attempt runs still. The others are cancelled, which their
// owners can undo by resuming them, and nothing is scheduled until that is settled.

// RestoreCanceller is who has cancelled those jobs.
const RestoreCanceller = "a restore of the database, which may have missed what the job did; resume or rerun it if need be"

// NoticeRestore reports whether the database's jobs are in doubt. The first replica
// that finds it restored prepares it, which must come before any agent is heard.
func (s *Store) NoticeRestore(ctx context.Context) (doubted bool, err error) {
	err = transact(ctx, s.pool, func(c *change) error {
		var restored bool
		err := c.QueryRow(ctx, `SELECT written_by IS DISTINCT FROM xmin, doubted FROM provenance FOR UPDATE`).Scan(&restored, &doubted)
		if errors.Is(err, pgx.ErrNoRows) {
			return errors.New("the table provenance is empty, so the database is being restored, or only a part of it was")
		} else if err != nil || !restored {
			return err
		}
		doubted = true
		var batch pgx.Batch
		batch.Queue(`UPDATE provenance SET written_by = DEFAULT, doubted = true`)
		// Followers and the webhook's receivers have seen ids beyond the back-up's. The clock is beyond those, after any number of restores.
		batch.Queue(`SELECT setval(ids, greatest(nextval(ids), (extract(epoch FROM now()) * 1000)::bigint)) FROM pg_get_serial_sequence('events', 'id') ids`)
		batch.Queue(`DELETE FROM passes`) // their holders may have signed out
		batch.Queue(`UPDATE nodes SET connection = NULL`)
		batch.Queue(`UPDATE placements SET report_sequence = 0 WHERE desired AND NOT ended`)
		batch.Queue(`UPDATE attempts SET restored = true WHERE phase <> 'ended'`)
		// A node that has run and dropped such an attempt would prepare it again.
		batch.Queue(`UPDATE attempts SET phase = 'stopping' WHERE phase = 'preparing'`)
		// Runners save when this passes the count that they have obeyed. So they do now, and at each later request.
		batch.Queue(`UPDATE attempts SET saves = saves + extract(epoch FROM now() - started_at)::int + 1 WHERE phase = 'running'`)
		if err := c.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return c.cancelDoubted(ctx, `NOT EXISTS (SELECT FROM attempts WHERE job_id = j.id AND phase = 'running')`)
	})
	return doubted, err
}

// AwaitedAfterRestore returns the nodes that have yet to say what they run, while jobs are in doubt.
func (s *Store) AwaitedAfterRestore(ctx context.Context) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT name FROM nodes n, provenance WHERE doubted AND NOT lost AND (
			connection IS NULL OR EXISTS (SELECT FROM placements WHERE node = n.name AND desired AND NOT ended AND report_sequence = 0))
		ORDER BY name`)
}

// SettleRestore cancels the jobs that not all their nodes have vouched for, unless another replica has.
func (s *Store) SettleRestore(ctx context.Context) error {
	return transact(ctx, s.pool, func(c *change) error {
		result, err := c.Exec(ctx, `UPDATE provenance SET written_by = DEFAULT, doubted = false WHERE doubted`)
		if err != nil || result.RowsAffected() == 0 {
			return err
		}
		// Ranks that have made way did so for an order that the database may not have.
		return c.cancelDoubted(ctx, `EXISTS (
			SELECT FROM attempts a JOIN placements p ON (p.job_id, p.attempt) = (a.job_id, a.number)
			WHERE a.job_id = j.id AND a.phase = 'running' AND (
				p.report_sequence = 0 OR p.vacated OR p.loss IS NOT NULL OR p.report ->> 'yielded' = 'true'
				OR EXISTS (SELECT FROM json_array_elements(p.report -> 'ranks') r WHERE r #>> '{exit,stopped}' = 'true')))`)
	})
}

// cancelDoubted cancels the jobs j that meet a condition. One whose ranks have all succeeded succeeds regardless.
func (c *change) cancelDoubted(ctx context.Context, condition string) error {
	ids, err := queryAll(ctx, c, pgx.RowTo[string], `
		UPDATE jobs j SET cancelled_by = $1, version = version + 1
		WHERE state IN ('queued', 'running') AND cancelled_by = '' AND `+condition+` RETURNING id`, RestoreCanceller)
	if err != nil {
		return err
	}
	for _, id := range ids {
		c.emit(Event{Type: "job.cancelling", Job: id, Message: "cancelled by " + RestoreCanceller})
		if err := c.commandJob(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
