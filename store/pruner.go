package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const prunerLock = 0x72616e6b_0010

const (
	rowsPerBatch = 5000
	jobsPerTurn  = 200
)

// Pruner removes what is too old or too much. It has a connection of its own, takes
// no row that ingest or the leader writes, and can be cut off after any batch.
type Pruner struct {
	conn *pgx.Conn
	rest func(worked time.Duration)
}

// HoldPruner waits until no other replica prunes, and holds the pruner while work runs. It calls rest after each batch.
func (s *Store) HoldPruner(ctx context.Context, rest func(worked time.Duration), work func(*Pruner) error) error {
	return s.withLock(ctx, prunerLock, func(conn *pgx.Conn) error {
		// What a crash undoes is done again.
		if _, err := conn.Exec(ctx, `SET synchronous_commit = off`); err != nil {
			return err
		}
		return work(&Pruner{conn, rest})
	})
}

// restAfter is deferred by a batch.
func (p *Pruner) restAfter(began time.Time) { p.rest(time.Since(began)) }

func (p *Pruner) exec(ctx context.Context, sql string, args ...any) (rows int64, err error) {
	defer p.restAfter(time.Now())
	result, err := p.conn.Exec(ctx, sql, args...)
	return result.RowsAffected(), err
}

// deleteSome deletes one batch of the rows that meet a condition on $1, and reports whether more may be left.
func (p *Pruner) deleteSome(ctx context.Context, table, condition string, value any) (more bool, err error) {
	deleted, err := p.exec(ctx, `DELETE FROM `+table+` WHERE ctid = ANY(ARRAY(SELECT ctid FROM `+table+` WHERE `+condition+` LIMIT $2))`,
		planAfresh, value, rowsPerBatch)
	return deleted == rowsPerBatch, err
}

// endedJobs takes the next jobs j that have ended longer ago than age, and prunes those that the query picks for each.
// It reports whether more are due. No job is taken twice, so a turn with nothing to do is one look into an index.
func (p *Pruner) endedJobs(ctx context.Context, kind string, age time.Duration, picked string, prune func(jobID string) error) (more bool, err error) {
	type due struct {
		ID      string
		EndedAt time.Time
		Picked  []string
	}
	began := time.Now()
	jobs, err := queryAll(ctx, p.conn, pgx.RowToStructByPos[due], `
		SELECT id, ended_at, ARRAY(`+picked+`) FROM (
			SELECT id, ended_at, origin FROM jobs
			WHERE ended_at <= now() - $2::interval AND (ended_at, id) > (
				coalesce((SELECT ended_at FROM pruning_cursors WHERE kind = $1), '-infinity'),
				coalesce((SELECT job_id FROM pruning_cursors WHERE kind = $1), ''))
			ORDER BY ended_at, id LIMIT $3
		) j ORDER BY ended_at, id`, planAfresh, kind, age, jobsPerTurn)
	if p.restAfter(began); len(jobs) == 0 {
		return false, err
	}
	for _, j := range jobs {
		for _, id := range j.Picked {
			if err := prune(id); err != nil {
				return false, err
			}
		}
	}
	last := jobs[len(jobs)-1]
	_, err = p.exec(ctx, `
		INSERT INTO pruning_cursors VALUES ($1, $2, $3) ON CONFLICT (kind) DO UPDATE SET ended_at = $2, job_id = $3`, kind, last.EndedAt, last.ID)
	return len(jobs) == jobsPerTurn, err
}
