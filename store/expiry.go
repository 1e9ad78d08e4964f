package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/days"
)

// A job's last event stays, as its row does: a follower that was away for long waits for it.
const notFinal = `type NOT IN ('job.succeeded', 'job.stopped', 'job.failed', 'job.cancelled')`

// expire takes a line of resumed jobs as one, when its last has been over for as long as keep: their charts are one
// training's. It calls remove for each job of the line that has any of the rows, and reports whether more are due.
func (p *Pruner) expire(ctx context.Context, kind string, keep time.Duration, rows string, remove func(jobID, note string) error) (more bool, err error) {
	note := fmt.Sprintf("the job's %s were removed, by the server's --keep-%[1]s %s", kind, days.Value(keep))
	return p.endedJobs(ctx, kind, keep, `
		SELECT id FROM jobs member WHERE origin = j.origin AND EXISTS (SELECT FROM `+rows+`)
			AND NOT EXISTS (SELECT FROM jobs WHERE origin = j.origin AND (ended_at IS NULL OR ended_at > j.ended_at))`,
		func(jobID string) error {
			if _, err := p.exec(ctx, noteRemoval, jobID, kind, note); err != nil {
				return err
			}
			return remove(jobID, note)
		})
}

// ExpireLogs leaves of old jobs' logs one line, which says so.
func (p *Pruner) ExpireLogs(ctx context.Context, keep time.Duration) (more bool, err error) {
	return p.expire(ctx, "logs", keep, `logs WHERE job_id = member.id`, func(jobID, note string) error {
		first, last, err := p.idsOf(ctx, "log_lines", jobID)
		if err != nil {
			return err
		}
		if _, err := p.exec(ctx, turnIntoNote, jobID, last, note); err != nil {
			return err
		}
		return p.deleteIDs(ctx, "log_lines", jobID, first, last-1)
	})
}

// ExpireMetrics removes old jobs' metrics.
func (p *Pruner) ExpireMetrics(ctx context.Context, keep time.Duration) (more bool, err error) {
	return p.expire(ctx, "metrics", keep, `metrics WHERE job_id = member.id`, func(jobID, _ string) error {
		if err := p.deleteAll(ctx, "metric_summaries", `job_id = $1`, jobID); err != nil { // first, so that no chart is half there
			return err
		}
		first, last, err := p.idsOf(ctx, "metric_points", jobID)
		if err != nil {
			return err
		}
		return p.deleteIDs(ctx, "metric_points", jobID, first, last)
	})
}

// ExpireEvents removes old jobs' events, and nodes' old ones.
func (p *Pruner) ExpireEvents(ctx context.Context, keep time.Duration) (more bool, err error) {
	moreOfNodes, err := p.deleteSome(ctx, "events", `job_id IS NULL AND at < now() - $1::interval`, keep)
	if err != nil {
		return false, err
	}
	more, err = p.expire(ctx, "events", keep, `events WHERE job_id = member.id AND `+notFinal, func(jobID, _ string) error {
		return p.deleteAll(ctx, "events", `job_id = $1 AND `+notFinal, jobID)
	})
	return more || moreOfNodes, err
}

// ExpireAudit removes old entries of the audit trail.
func (p *Pruner) ExpireAudit(ctx context.Context, keep time.Duration) (more bool, err error) {
	return p.deleteSome(ctx, "audit", `at < now() - $1::interval`, keep)
}

func (p *Pruner) deleteAll(ctx context.Context, table, condition, jobID string) (err error) {
	for more := true; more && err == nil; {
		more, err = p.deleteSome(ctx, table, condition, jobID)
	}
	return err
}

func (p *Pruner) idsOf(ctx context.Context, table, jobID string) (first, last int64, err error) {
	err = p.conn.QueryRow(ctx, `SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM `+table+` WHERE job_id = $1`, jobID).Scan(&first, &last)
	return first, last, err
}

// deleteIDs goes by ranges, since a search from the start would wade through all that it has deleted.
func (p *Pruner) deleteIDs(ctx context.Context, table, jobID string, first, last int64) (err error) {
	for ; first <= last && err == nil; first += rowsPerBatch {
		_, err = p.exec(ctx, `DELETE FROM `+table+` WHERE job_id = $1 AND id BETWEEN $2 AND $3`, jobID, first, min(first+rowsPerBatch-1, last))
	}
	return err
}

// ExpireCode removes the bundles that have not been needed for as long as keep. A job needs its
// bundle until it ends, and after that for as long as it has a checkpoint to be resumed from.
func (p *Pruner) ExpireCode(ctx context.Context, keep time.Duration) (more bool, err error) {
	note := fmt.Sprintf("the job's code was removed, by the server's --keep-code %s", days.Value(keep))
	unasked := max(keep, bundleLease)
	digests, err := queryAll(ctx, p.conn, pgx.RowTo[string], `
		SELECT digest FROM bundles WHERE removal IS NULL AND needed_at < now() - $1::interval ORDER BY needed_at LIMIT $2`, unasked, jobsPerTurn)
	if err != nil {
		return false, err
	}
	for _, digest := range digests {
		// Postgres looks at needed_at again if it has had to wait for the row.
		_, err := p.exec(ctx, `
			WITH need AS (
				SELECT max(CASE WHEN ended_at IS NULL OR EXISTS (
					SELECT FROM checkpoints WHERE job_id = j.id AND state = 'durable' AND kind NOT IN ('index', 'memory')
				) THEN now() ELSE ended_at END) AS at FROM jobs j WHERE bundle = $1
			), judged AS (
				UPDATE bundles SET needed_at = greatest(needed_at, need.at),
					removal = CASE WHEN need.at IS NULL OR need.at < now() - $2::interval THEN $3 END
				FROM need WHERE digest = $1 AND needed_at < now() - $2::interval RETURNING removal
			)
			DELETE FROM bundle_chunks WHERE digest = $1 AND (SELECT removal FROM judged) IS NOT NULL`, digest, unasked, note)
		if err != nil {
			return false, err
		}
	}
	return len(digests) == jobsPerTurn, nil
}
