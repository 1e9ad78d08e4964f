package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Census is what monitoring is told of the cluster, as of one moment.
type Census struct {
	Now               time.Time
	Queued, Running   int
	WaitingSince      *time.Time // of the job that has waited longest for slots
	PendingDeliveries int
	Nodes             []node.Node
	Jobs              []Vitals // the oldest that are running
	Tallies           []Tally
}

// Vitals is a job with all its attempts, and what the registry has of it.
type Vitals struct {
	job.Job
	SavedAt      *time.Time // of its newest durable checkpoint
	SavesFailing bool       // one has failed, and none has been committed since
	IndexBuiltAt *int64     // the step of the oldest version that its latest attempt serves
	IndexWaited  *int64     // nanoseconds, by its trainers; nil if it has no index
}

// Census reads no job that has ended, and at most maxJobs in full.
func (s *Store) Census(ctx context.Context, maxJobs int) (c Census, err error) {
	err = pgx.BeginTxFunc(ctx, s.pool, snapshot, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			SELECT now(), count(*) FILTER (WHERE state = 'queued'), count(*) FILTER (WHERE state = 'running'),
				min(CASE WHEN started_at IS NULL THEN created_at
					ELSE (SELECT ended_at FROM attempts WHERE job_id = j.id ORDER BY number DESC LIMIT 1) END) FILTER (WHERE state = 'queued'),
				(SELECT count(*) FROM webhook_deliveries)
			FROM jobs j WHERE state IN ('queued', 'running')`).Scan(&c.Now, &c.Queued, &c.Running, &c.WaitingSince, &c.PendingDeliveries)
		if err != nil {
			return err
		}
		if c.Nodes, err = listNodes(ctx, tx, NodeFilter{}); err != nil {
			return err
		}
		if c.Jobs, err = vitalsOfRunningJobs(ctx, tx, maxJobs); err != nil {
			return err
		}
		c.Tallies, err = queryAll(ctx, tx, pgx.RowToStructByPos[Tally], `SELECT name, label, up_to, count, seconds FROM tallies`)
		return err
	})
	return c, err
}

func vitalsOfRunningJobs(ctx context.Context, db database, limit int) ([]Vitals, error) {
	const saves = ` FROM checkpoints WHERE job_id = j.id AND ` + isSave + ` AND `
	return queryAll(ctx, db, func(row pgx.CollectableRow) (v Vitals, err error) {
		var attempts attemptRows
		err = row.Scan(&v.ID, &v.Spec, &attempts, &v.SavedAt, &v.SavesFailing, &v.IndexBuiltAt, &v.IndexWaited)
		v.Attempts = attempts.attempts()
		return v, err
	}, `
		SELECT id, spec, `+attemptsOfJob("true")+`,
			(SELECT at`+saves+`state = 'durable'`+newestSave+`),
			coalesce((SELECT state = 'failed'`+saves+failedOrCommitted+newestSave+`), false),
			(SELECT min((record ->> 'built_at_step')::bigint) FROM index_versions
				WHERE job_id = j.id AND state = 'serving' AND reported_in = (SELECT max(number) FROM attempts WHERE job_id = j.id)),
			(SELECT least(sum(waited), 9e18)::bigint FROM index_versions WHERE job_id = j.id HAVING count(*) > 0)
		FROM jobs j WHERE state = 'running' ORDER BY position LIMIT $1`, limit)
}
