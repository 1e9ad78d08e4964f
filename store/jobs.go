package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

const jobColumns = `j.id, j.owner, j.spec, j.state, j.reason, j.cancelled_by, j.stopped_by, j.version,
	j.created_at, j.started_at, j.ended_at, coalesce(j.resumed_from, ''), j.origin,
	coalesce(j.inheritance, '{}'), coalesce((SELECT id FROM jobs WHERE origin = j.origin AND resumed_from = j.id ORDER BY position DESC LIMIT 1), '')`

// scanJob reads jobColumns and attemptRows.
func scanJob(row pgx.CollectableRow) (j job.Job, err error) {
	var attempts attemptRows
	err = row.Scan(&j.ID, &j.Owner, &j.Spec, &j.State, &j.Reason, &j.CancelledBy, &j.StoppedBy, &j.Version,
		&j.CreatedAt, &j.StartedAt, &j.EndedAt, &j.ResumedFrom, &j.Origin, &j.Inherited, &j.ResumedBy, &attempts)
	j.Attempts = attempts.attempts()
	return j, err
}

// Submission is a job to be queued.
type Submission struct {
	Owner          string
	IdempotencyKey string // optional
	Storage        string // the cluster's default, which the job keeps for all its attempts
	Encrypt        bool   // likewise
	Spec           job.Spec
	Resumes        string // an ended job, whose folder and storage it takes over
	Inherited      job.Inherited
}

// ErrFolderInUse means that another job of the same origin has not ended.
var ErrFolderInUse = errors.New("another job is under way in its folder")

// CreateJob queues a job. If the owner has used the idempotency key before, it
// returns that job and false, or ErrConflict if the spec was another.
func (s *Store) CreateJob(ctx context.Context, submission Submission) (j job.Job, created bool, err error) {
	err = transact(ctx, s.pool, func(c *change) error {
		j, err = c.insertJob(ctx, submission)
		return err
	})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.ConstraintName == "one_job_in_a_folder" {
		return j, false, ErrFolderInUse
	}
	if !errors.Is(err, ErrNotFound) {
		return j, err == nil, err
	}
	var id string
	var earlier []byte
	err = s.pool.QueryRow(ctx, `SELECT id, request_hash FROM jobs WHERE owner = $1 AND idempotency_key = $2`,
		submission.Owner, submission.IdempotencyKey).Scan(&id, &earlier)
	if err != nil {
		return j, false, err
	}
	if hash, err := submission.hash(); err != nil || !bytes.Equal(earlier, hash) {
		return j, false, cmp.Or(err, ErrConflict)
	}
	j, err = s.Job(ctx, id)
	return j, false, err
}

// insertJob returns ErrNotFound if the idempotency key has been used.
func (c *change) insertJob(ctx context.Context, submission Submission) (job.Job, error) {
	hash, err := submission.hash()
	if err != nil {
		return job.Job{}, err
	}
	spec := submission.Spec
	spec.BaseEnv = nil
	j, err := queryOne(ctx, c, scanJob, `
		INSERT INTO jobs AS j (id, name, owner, labels, spec, base_env, bundle, idempotency_key, request_hash, storage,
			origin, resumed_from, inheritance, encrypted)
		VALUES ($1, $2, $3, coalesce($4::jsonb, '{}'), $5, $6, nullif($7, ''), nullif($8, ''), $9,
			coalesce((SELECT storage FROM jobs WHERE id = $11), $10), coalesce((SELECT origin FROM jobs WHERE id = $11), $1), nullif($11, ''), $12, $13)
		ON CONFLICT (owner, idempotency_key) DO NOTHING
		RETURNING `+jobColumns+`, NULL::record[]`,
		job.NewID(), spec.Name, submission.Owner, spec.Labels, spec, submission.Spec.BaseEnv, spec.Bundle,
		submission.IdempotencyKey, hash, submission.Storage, submission.Resumes, submission.Inherited, submission.Encrypt)
	c.emit(Event{Type: "job.submitted", Job: j.ID, Message: "submitted by " + submission.Owner})
	c.wake(TopicWorker)
	return j, err
}

func (s Submission) hash() ([]byte, error) {
	request, err := json.Marshal(s.Spec)
	hash := sha256.Sum256(append(request, s.Resumes...))
	return hash[:], err
}

// Job returns a job with all its attempts.
func (s *Store) Job(ctx context.Context, id string) (job.Job, error) {
	return queryOne(ctx, s.pool, scanJob, `SELECT `+jobColumns+`, `+attemptsOfJob("true")+` FROM jobs j WHERE id = $1`, id)
}

// JobState returns only a job's state.
func (s *Store) JobState(ctx context.Context, id string) (job.State, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[job.State], `SELECT state FROM jobs WHERE id = $1`, id)
}

// JobOwner returns only a job's owner.
func (s *Store) JobOwner(ctx context.Context, id string) (string, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[string], `SELECT owner FROM jobs WHERE id = $1`, id)
}

// JobFilter selects jobs. Its zero fields select all.
type JobFilter struct {
	States      []job.State
	Name, Owner string
	Search      string              // in its id, name, owner or labels
	Labels      []map[string]string // each must be among the job's
	Before      string              // a job's id
	Limit       int
}

// Jobs lists jobs, newest first. A running one has its latest attempt and the few that have just ended, and the others none.
func (s *Store) Jobs(ctx context.Context, f JobFilter) ([]job.Job, error) {
	const latest = `a.number >= (SELECT max(number) FROM attempts WHERE job_id = j.id) - CASE WHEN a.ended_at > now() - interval '1 hour' THEN 3 ELSE 0 END`
	return queryAll(ctx, s.pool, scanJob, `
		SELECT `+jobColumns+`, CASE WHEN state = 'running' THEN `+attemptsOfJob(latest)+` END FROM jobs j
		WHERE ($1::text[] IS NULL OR state = ANY($1)) AND ($2 = '' OR name = $2) AND ($3 = '' OR owner = $3)
			AND ($4::jsonb[] IS NULL OR labels @> ALL($4)) AND ($5 = '' OR position < (SELECT position FROM jobs WHERE id = $5))
			AND ($7 = '' OR keywords LIKE lower($7))
			-- These follow from the above, but can use an index.
			AND ($4 IS NULL OR labels @> $4[1]) AND (length($8) < 3 OR trigrams(keywords) COLLATE "C" @> trigrams(lower($8)))
		ORDER BY position DESC LIMIT nullif($6, 0)`,
		planAfresh, f.States, f.Name, f.Owner, f.Labels, f.Before, f.Limit, containing(f.Search), f.Search)
}

func activeJobs(ctx context.Context, db database) ([]job.Job, error) {
	const stillMatters = `a.number = ANY(ARRAY(
		SELECT attempt FROM placements WHERE job_id = j.id AND desired UNION SELECT max(number) FROM attempts WHERE job_id = j.id))`
	return queryAll(ctx, db, scanJob, `
		SELECT `+jobColumns+`, `+attemptsOfJob(stillMatters)+` FROM jobs j
		WHERE state IN ('queued', 'running') ORDER BY position`)
}

// Advance stores a job's step from before to after: its state, its reason and its
// latest attempt. It returns ErrConflict if the job has changed since before was read.
func (l *Leader) Advance(ctx context.Context, before, after job.Job) (job.Job, error) {
	after.Version = before.Version + 1
	return after, transact(ctx, l.conn, func(c *change) error {
		if err := c.setJob(ctx, before, after.State, after.Reason); err != nil {
			return err
		}
		if err := c.advanceAttempt(ctx, before, after); err != nil {
			return err
		}
		if after.State.Ended() {
			if err := c.windUp(ctx, after); err != nil {
				return err
			}
		}
		if after.State != before.State || after.Reason != before.Reason {
			c.emit(Event{Type: "job." + string(after.State), Job: after.ID, Message: after.Reason})
		}
		return nil
	})
}

func (c *change) advanceAttempt(ctx context.Context, before, after job.Job) error {
	switch was, is := before.Latest(), after.Latest(); {
	case is == nil:
		return nil
	case is.Phase != was.Phase:
		return c.setAttempt(ctx, after.ID, *is)
	case is.Alerts != was.Alerts:
		return c.setAlerts(ctx, after.ID, was.Alerts, *is)
	case after.State == job.Queued && is.MadeWayForGood():
		return c.retirePlacements(ctx, after.ID) // other jobs need its runners' memory
	default:
		return nil
	}
}

// windUp does what follows from a job's end.
func (c *change) windUp(ctx context.Context, j job.Job) error {
	c.wake(TopicLog(j.ID))
	if err := c.retirePlacements(ctx, j.ID); err != nil {
		return err
	}
	if j.Spec.Builtin {
		return c.settleDeletion(ctx, j)
	}
	return c.settleCheckpoints(ctx, j.ID)
}

// setJob is the compare-and-set that every step of a job goes through.
func (c *change) setJob(ctx context.Context, before job.Job, state job.State, reason string) error {
	result, err := c.Exec(ctx, `
		UPDATE jobs SET state = $3, reason = $4, version = version + 1,
			ended_at = CASE WHEN $5 THEN now() END, base_env = CASE WHEN NOT $5 THEN base_env END
		WHERE id = $1 AND version = $2`, before.ID, before.Version, state, words.Storable(reason), state.Ended())
	if err == nil && result.RowsAffected() == 0 {
		return ErrConflict
	}
	return err
}
