package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

const (
	// Of what a job may keep, one part in so many is its start, and the rest its newest.
	startShare = 10
	// lineSize is the SQL for what a line counts: as on its node, 64 bytes more for its row.
	lineSize = `(octet_length(text) + 64)`
	// No line counts as much, so most logs need not be measured.
	beyondAnyLine = 1 << 19
	longestStart  = 100_000 // lines
	// The most that one turn does for one job, so that it keeps no other waiting.
	batchesPerTurn = 20
)

// trim calls cut for the running jobs j that meet a condition, and once more when such a job has ended.
// Cut does a turn's work, and like trim reports whether more is left.
func (p *Pruner) trim(ctx context.Context, kind, condition string, cut func(jobID string) (bool, error)) (more bool, err error) {
	running, err := queryAll(ctx, p.conn, pgx.RowTo[string], `SELECT id FROM jobs j WHERE state = 'running' AND `+condition, planAfresh)
	if err != nil {
		return false, err
	}
	for _, jobID := range running {
		unfinished, err := cut(jobID)
		if more = more || unfinished; err != nil {
			return false, err
		}
	}
	moreEnded, err := p.endedJobs(ctx, kind, 0, `SELECT j.id WHERE `+condition, func(jobID string) (err error) {
		for unfinished := true; unfinished && err == nil; {
			unfinished, err = cut(jobID)
		}
		return err
	})
	return more || moreEnded, err
}

// logSize is a row of log_sizes.
type logSize struct{ MeasuredTo, Bytes, NoteID, RemovedLines int64 }

// TrimLogs cuts the middle out of each log that is larger than limit, and leaves a line that says so.
func (p *Pruner) TrimLogs(ctx context.Context, limit int64) (more bool, err error) {
	mayBeOver := fmt.Sprintf(`EXISTS (
		SELECT FROM logs LEFT JOIN log_sizes USING (job_id)
		WHERE job_id = j.id AND lines > %d AND (lines > coalesce(measured_to, 0) OR log_sizes.bytes > %d))`, limit/beyondAnyLine, limit)
	return p.trim(ctx, "log sizes", mayBeOver, func(jobID string) (more bool, err error) {
		for range batchesPerTurn {
			if more, err = p.trimLog(ctx, jobID, limit); !more || err != nil {
				break
			}
		}
		return more, err
	})
}

// trimLog measures a batch of new lines, and removes a batch of old ones if the log is too large.
func (p *Pruner) trimLog(ctx context.Context, jobID string, limit int64) (more bool, err error) {
	defer p.restAfter(time.Now())
	err = pgx.BeginFunc(ctx, p.conn, func(tx pgx.Tx) error {
		size, err := queryOne(ctx, tx, pgx.RowToStructByPos[logSize],
			`SELECT measured_to, bytes, note_id, removed_lines FROM log_sizes WHERE job_id = $1`, jobID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		// Unfinished lines are ingest's to remove, and it leaves one for each stream.
		err = tx.QueryRow(ctx, `
			SELECT coalesce(max(id), $2), $3 + coalesce(sum(size) FILTER (WHERE NOT partial), 0), count(*) = $4
			FROM (SELECT id, partial, `+lineSize+` AS size FROM log_lines WHERE job_id = $1 AND id > $2 ORDER BY id LIMIT $4) unmeasured`,
			jobID, size.MeasuredTo, size.Bytes, int64(rowsPerBatch)).Scan(&size.MeasuredTo, &size.Bytes, &more)
		if err == nil && size.Bytes > limit {
			before := size.RemovedLines
			err = size.cut(ctx, tx, jobID, limit)
			more = more || size.Bytes > limit && size.RemovedLines > before
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO log_sizes VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (job_id) DO UPDATE SET (measured_to, bytes, note_id, removed_lines) = ($2, $3, $4, $5)`,
			jobID, size.MeasuredTo, size.Bytes, size.NoteID, size.RemovedLines)
		return err
	})
	return more, err
}

// cut puts the note at the gap's end, where a reader that has fallen into the gap comes by.
func (size *logSize) cut(ctx context.Context, tx pgx.Tx, jobID string, limit int64) error {
	after := size.NoteID
	if after == 0 {
		err := tx.QueryRow(ctx, `
			SELECT coalesce(max(id), 0) FROM (
				SELECT id, sum`+lineSize+` OVER (ORDER BY id) AS so_far FROM log_lines WHERE job_id = $1 ORDER BY id LIMIT $2
			) start WHERE so_far <= $3`, jobID, longestStart, limit/startShare).Scan(&after)
		if err != nil {
			return err
		}
	}
	var through, lines, bytes int64
	err := tx.QueryRow(ctx, `
		SELECT coalesce(max(id), 0), count(*), coalesce(sum(size), 0) FROM (
			SELECT id, `+lineSize+` AS size, sum`+lineSize+` OVER (ORDER BY id) AS so_far
			FROM log_lines WHERE job_id = $1 AND id > $2 AND id <= $3 AND NOT partial ORDER BY id LIMIT $4
		) oldest WHERE so_far - size < $5`, jobID, after, size.MeasuredTo, rowsPerBatch, size.Bytes-limit).Scan(&through, &lines, &bytes)
	if err != nil || lines == 0 {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`DELETE FROM log_lines WHERE job_id = $1 AND id = $2`, jobID, size.NoteID)
	batch.Queue(`DELETE FROM log_lines WHERE job_id = $1 AND id > $2 AND id < $3 AND NOT partial`, jobID, after, through)
	size.NoteID, size.RemovedLines, size.Bytes = through, size.RemovedLines+lines, size.Bytes-bytes
	note := fmt.Sprintf("lines were removed from the middle of the job's log, %s in all, by the server's --max-log-size %s",
		humanize.Comma(size.RemovedLines), humanize.IBytes(uint64(limit)))
	batch.Queue(turnIntoNote, jobID, through, note)
	batch.Queue(noteRemoval, jobID, "logs", note)
	return tx.SendBatch(ctx, &batch).Close()
}

// TrimUsage cuts the middle out of each of Rankyard's own metrics that has more points than limit.
func (p *Pruner) TrimUsage(ctx context.Context, limit int64) (more bool, err error) {
	mayBeOver := fmt.Sprintf(`EXISTS (SELECT FROM metrics WHERE job_id = j.id AND points > %d)`, limit)
	return p.trim(ctx, "usage sizes", mayBeOver, func(jobID string) (bool, error) { return p.trimUsage(ctx, jobID, limit) })
}

// trimUsage removes whole summaries with their points. Ingest never writes to one that is full.
func (p *Pruner) trimUsage(ctx context.Context, jobID string, limit int64) (more bool, err error) {
	const perBatch = rowsPerBatch / pointsPerSummary
	const perTurn = 10 * batchesPerTurn * perBatch // they take long to find
	type stretch struct {
		Name, Role      string
		Attempt         int
		FirstID, LastID int64
	}
	began := time.Now()
	middle, err := queryAll(ctx, p.conn, pgx.RowToStructByPos[stretch], `
		SELECT name, role, attempt, first_id, last_id FROM (
			SELECT *, sum(points) OVER (PARTITION BY name ORDER BY first_id) AS so_far, sum(points) OVER (PARTITION BY name) AS total
			FROM metric_summaries WHERE job_id = $1 AND starts_with(name, $2)
		) own WHERE points = $3 AND total > $4 AND so_far > $5 AND total - so_far + points > $4 - $5 LIMIT $6`,
		planAfresh, jobID, job.OwnMetrics, pointsPerSummary, limit, limit/startShare, perTurn)
	if p.restAfter(began); err != nil {
		return false, err
	}
	note := fmt.Sprintf("points were removed from the middle of the job's %s metrics, by the server's --max-usage-points %d", job.OwnMetrics, limit)
	for some := range slices.Chunk(middle, perBatch) {
		var batch pgx.Batch // which is one transaction
		for _, s := range some {
			batch.Queue(`DELETE FROM metric_summaries WHERE (job_id, name, attempt, role, first_id) = ($1, $2, $3, $4, $5)`,
				jobID, s.Name, s.Attempt, s.Role, s.FirstID)
			batch.Queue(`DELETE FROM metric_points WHERE (job_id, name, attempt, role) = ($1, $2, $3, $4) AND id BETWEEN $5 AND $6`,
				jobID, s.Name, s.Attempt, s.Role, s.FirstID, s.LastID)
		}
		batch.Queue(noteRemoval, jobID, "metrics", note)
		began = time.Now()
		err := p.conn.SendBatch(ctx, &batch).Close()
		if p.restAfter(began); err != nil {
			return false, err
		}
	}
	return len(middle) == perTurn, nil
}
