package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// Checkpoint is a row of the registry.
type Checkpoint struct {
	job.Checkpoint
	Job         string // empty while only its deletion or damage is known
	Pinned      bool
	DeletionJob string // the built-in job that is deleting it, if any
}

const checkpointColumns = `id, coalesce(job_id, ''), state, kind, role, attempt, step, ranks, bytes, folder, path, nodes,
	at, blocked, to_durable, error, pinned, coalesce(deletion_job, '')`

func scanCheckpoint(row pgx.CollectableRow) (c Checkpoint, err error) {
	err = row.Scan(&c.ID, &c.Job, &c.State, &c.Kind, &c.Role, &c.Attempt, &c.Step, &c.Ranks, &c.Bytes, &c.Folder, &c.Path, &c.Nodes,
		&c.At, (*int64)(&c.Blocked), (*int64)(&c.Durable), &c.Error, &c.Pinned, &c.DeletionJob)
	return c, err
}

const (
	filesByID      = `SELECT ` + checkpointColumns + ` FROM checkpoints WHERE id = $1 AND job_id IS NOT NULL`
	checkpointByID = filesByID + ` AND kind <> 'index'`
)

// noun is what users call it.
func (c Checkpoint) noun() string {
	if c.Kind == job.OfIndex {
		return "version"
	}
	return "checkpoint"
}

// Checkpoint returns one checkpoint.
func (s *Store) Checkpoint(ctx context.Context, id string) (Checkpoint, error) {
	return queryOne(ctx, s.pool, scanCheckpoint, checkpointByID, id)
}

// Saved is Checkpoint for an id that may also be that of an index version's files.
func (s *Store) Saved(ctx context.Context, id string) (Checkpoint, error) {
	return queryOne(ctx, s.pool, scanCheckpoint, filesByID, id)
}

// CheckpointFilter selects checkpoints of one job. Its nil fields select all.
type CheckpointFilter struct {
	Job         string
	Step        *int64
	WithDeleted bool
	BeforeAt    *time.Time // with BeforeID, a place in the list
	BeforeID    string
	Limit       int
}

// Checkpoints lists checkpoints, newest first.
func (s *Store) Checkpoints(ctx context.Context, f CheckpointFilter) ([]Checkpoint, error) {
	return queryAll(ctx, s.pool, scanCheckpoint, `
		SELECT `+checkpointColumns+` FROM checkpoints
		WHERE job_id = $1 AND kind <> 'index' AND ($2::bigint IS NULL OR step = $2) AND ($3 OR state <> 'deleted')
			AND ($4::timestamptz IS NULL OR (at, id) < ($4, $5))
		ORDER BY at DESC, id DESC LIMIT nullif($6, 0)`, planAfresh, f.Job, f.Step, f.WithDeleted, f.BeforeAt, f.BeforeID, f.Limit)
}

// Parts of the queries for a job's latest save, which must all mean the same by it.
const (
	isSave            = `kind NOT IN ('memory', 'index')`
	failedOrCommitted = `(state = 'failed' OR to_durable > 0)`
	newestSave        = ` ORDER BY at DESC, id DESC LIMIT 1`
)

// LatestSaves returns a job's newest durable checkpoint, and its newest failed save
// that no later commit follows. Either may be nil.
func (s *Store) LatestSaves(ctx context.Context, jobID string) (durable, failed *Checkpoint, err error) {
	const ofJob = `(SELECT ` + checkpointColumns + ` FROM checkpoints WHERE job_id = $1 AND ` + isSave + ` AND `
	found, err := queryAll(ctx, s.pool, scanCheckpoint,
		ofJob+`state = 'durable' AND deletion_job IS NULL`+newestSave+`) UNION ALL `+ofJob+failedOrCommitted+newestSave+`)`, jobID)
	for _, c := range found {
		if c.State == job.CheckpointFailed {
			failed = &c
		} else if c.State == job.CheckpointDurable && c.DeletionJob == "" {
			durable = &c
		}
	}
	return durable, failed, err
}

// FailedSaves is LatestSaves' second result for each running job that has one.
func (s *Store) FailedSaves(ctx context.Context, jobs []job.Job) (map[string]*Checkpoint, error) {
	var running []string
	for _, j := range jobs {
		if j.State == job.Running {
			running = append(running, j.ID)
		}
	}
	if len(running) == 0 {
		return nil, nil
	}
	found, err := queryAll(ctx, s.pool, scanCheckpoint, `
		SELECT `+checkpointColumns+` FROM unnest($1::text[]) running, LATERAL (
			SELECT * FROM checkpoints WHERE job_id = running AND `+isSave+` AND `+failedOrCommitted+newestSave+`
		) newest WHERE state = 'failed'`, running)
	failed := map[string]*Checkpoint{}
	for _, c := range found {
		failed[c.Job] = &c
	}
	return failed, err
}

func (s *Store) pinnedCheckpoints(ctx context.Context) ([]string, error) {
	return queryOne(ctx, s.pool, pgx.RowTo[[]string], `SELECT array_agg(id ORDER BY id) FROM checkpoints WHERE pinned`)
}
