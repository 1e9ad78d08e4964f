package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// OrderSavesAwayFrom returns those of the jobs that have not ended. Each that runs without the node is told
// to save, unless its attempt has been told so before.
func (s *Store) OrderSavesAwayFrom(ctx context.Context, node string, jobs []string) (unended []string, err error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	err = transact(ctx, s.pool, func(c *change) error {
		ordered, err := queryAll(ctx, c, pgx.RowTo[string], `
			UPDATE attempts a SET saves = 1 WHERE job_id = ANY($2) AND phase = 'running' AND saves = 0
				AND NOT EXISTS (SELECT FROM placements p WHERE p.job_id = a.job_id AND p.attempt = a.number AND p.node = $1)
			RETURNING job_id`, node, jobs)
		if err != nil {
			return err
		}
		for _, id := range ordered {
			c.emit(Event{Type: "job.saving", Job: id, Message: "it has been asked to save, since its newest checkpoint is only on " + node})
			if err := c.commandJob(ctx, id); err != nil {
				return err
			}
		}
		unended, err = queryAll(ctx, c, pgx.RowTo[string], `SELECT id FROM jobs WHERE id = ANY($1) AND state IN ('queued', 'running')`, jobs)
		return err
	})
	return unended, err
}
