package store

import (
	"context"
	"errors"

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
		desired, err := queryOne(ctx, c, pgx.RowTo[bool], `
			UPDATE placements SET report = CASE WHEN loss IS NULL THEN $4::json ELSE report END, report_sequence = $5,
				ended = $6, vacated = $7
			WHERE job_id = $1 AND attempt = $2 AND node = $3 AND NOT ended AND (report_sequence < $5 OR $6)
			RETURNING desired`,
			report.Job, report.Attempt, name, report.Report, report.Sequence, report.Stage == job.StageEnded, report.Stage.Vacated())
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if !desired {
			c.command(name)
		}
		if len(report.Ranks) > 0 {
			c.emit(Event{Type: "ranks.changed", Job: report.Job, Node: name, Message: "ranks have started or ended on " + name})
		}
		c.wake(TopicWorker)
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
