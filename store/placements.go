package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// IsPlaced reports whether a node should still have anything of a job.
func (s *Store) IsPlaced(ctx context.Context, jobID, node string) (bool, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[bool], `SELECT EXISTS (SELECT FROM placements WHERE job_id = $1 AND node = $2 AND desired)`, jobID, node)
}

// SaveReport keeps a node's report unless it has a later one. From a node that was
// lost meanwhile it takes only the news that the processes are gone.
func (s *Store) SaveReport(ctx context.Context, name string, report wire.Report) error {
	return transact(ctx, s.pool, func(c *change) error {
		var desired, ranksChanged, moved bool
		err := c.QueryRow(ctx, `
			UPDATE placements p SET report = CASE WHEN p.loss IS NULL THEN $4::json ELSE p.report END, report_sequence = $5,
				ended = $6, vacated = $7
			FROM placements was
			WHERE (p.job_id, p.attempt, p.node) = ($1, $2, $3) AND (was.job_id, was.attempt, was.node) = ($1, $2, $3)
				AND CASE WHEN p.ended THEN $6 AND p.report_sequence < $5 ELSE $6 OR p.report_sequence < $5 END
			RETURNING p.desired, `+differs("ranks")+`, p.vacated OR `+differs("stage")+` OR `+differs("failure")+` OR `+differs("peers"),
			report.Job, report.Attempt, name, report.Report, report.Sequence, report.Stage == job.StageEnded, report.Stage.Vacated(),
		).Scan(&desired, &ranksChanged, &moved)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if !desired {
			c.command(name)
		}
		if ranksChanged {
			c.emit(Event{Type: "ranks.changed", Job: report.Job, Node: name, Message: "ranks have started or ended on " + name})
		}
		if ranksChanged || moved { // mere progress can wait for the worker's next look
			c.wake(TopicWorker)
		}
		return err
	})
}

// differs is the SQL for whether a field of a report has changed.
func differs(field string) string {
	return fmt.Sprintf(`(p.report -> '%[1]s')::text IS DISTINCT FROM (was.report -> '%[1]s')::text`, field)
}

// LosePlacement has an attempt go on without the failure's node, and that kill what is left of it.
func (l *Leader) LosePlacement(ctx context.Context, jobID string, attempt int, loss job.Failure) error {
	return transact(ctx, l.conn, func(c *change) error {
		_, err := c.Exec(ctx, `
			UPDATE placements SET loss = $4
			WHERE job_id = $1 AND attempt = $2 AND node = $3 AND loss IS NULL AND NOT (ended AND logs_stored)`, jobID, attempt, loss.Node, loss)
		c.command(loss.Node)
		return err
	})
}

// retirePlacements lets nodes drop the job's attempts so far, once they have reported all.
func (c *change) retirePlacements(ctx context.Context, jobID string) error {
	nodes, err := queryAll(ctx, c, pgx.RowTo[string],
		`UPDATE placements SET retired = true WHERE job_id = $1 AND NOT retired RETURNING node`, jobID)
	if err != nil {
		return err
	}
	c.command(nodes...)
	return c.dropTensors(ctx, jobID)
}
