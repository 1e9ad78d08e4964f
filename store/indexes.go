package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// IndexVersion is a version as one job that has built or used it sees it now.
type IndexVersion struct {
	job.IndexVersion       // with no ID unless it has been stored
	Position         int64 // in the job's list
	Pinned           bool
	DeletionJob      string // the built-in job that is deleting it, if any
}

const (
	indexVersionColumns = `v.record, v.position, v.adopted_at_step, v.waited,
		CASE WHEN f.state IN ('damaged', 'deleted') THEN f.state
			WHEN a.phase = 'ended' AND v.state = 'building' THEN 'abandoned'
			WHEN a.phase = 'ended' AND v.state IN ('ready', 'serving') THEN 'stored' ELSE v.state END,
		coalesce(f.id, ''), coalesce(f.folder, ''), coalesce(f.path, ''), coalesce(f.nodes, '{}'), coalesce(f.bytes, 0),
		coalesce(f.error, ''), coalesce(f.pinned, false), coalesce(f.deletion_job, '')`
	indexVersionTables = ` FROM index_versions v JOIN attempts a ON (a.job_id, a.number) = (v.job_id, v.reported_in)
		LEFT JOIN checkpoints f ON f.id = v.files AND f.kind = 'index' `
)

// scanIndexVersion also takes any columns that follow the version's.
func scanIndexVersion(row pgx.CollectableRow, more ...any) (v IndexVersion, err error) {
	var fault string
	// The columns after the record replace its fields.
	err = row.Scan(append([]any{
		&v.IndexVersion, &v.Position, &v.AdoptedAtStep, (*int64)(&v.Waited), &v.State,
		&v.ID, &v.Folder, &v.Path, &v.Nodes, &v.Bytes, &fault, &v.Pinned, &v.DeletionJob,
	}, more...)...)
	v.Error = cmp.Or(fault, v.Error)
	return v, err
}

func rowToIndexVersion(row pgx.CollectableRow) (IndexVersion, error) { return scanIndexVersion(row) }

// IndexVersions returns up to limit of the versions that a job has built or used, newest first, from before a position.
func (s *Store) IndexVersions(ctx context.Context, jobID string, withDeleted bool, before int64, limit int) ([]IndexVersion, error) {
	return queryAll(ctx, s.pool, rowToIndexVersion, `SELECT `+indexVersionColumns+indexVersionTables+`
		WHERE v.job_id = $1 AND ($2 OR f.state IS DISTINCT FROM 'deleted') AND v.position < $3
		ORDER BY v.position DESC LIMIT $4`, planAfresh, jobID, withDeleted, before, limit)
}

// VersionName picks a version. Without an attempt it means the latest that has the
// number, and without either the newest version that is whole in storage.
type VersionName struct{ Attempt, Number *int64 }

// IndexVersion returns one version of a job's index. The job's own come before those that it has only used.
func (s *Store) IndexVersion(ctx context.Context, jobID, index string, name VersionName) (IndexVersion, error) {
	return queryOne(ctx, s.pool, rowToIndexVersion, `SELECT `+indexVersionColumns+indexVersionTables+`
		WHERE v.job_id = $1 AND v.name = $2 AND ($3::bigint IS NULL OR v.attempt = $3)
			AND ($4::bigint IS NULL AND f.state = 'durable' AND f.deletion_job IS NULL OR v.number = $4)
		ORDER BY v.built_by = v.job_id DESC, v.attempt DESC, v.number DESC, v.position DESC LIMIT 1`, jobID, index, name.Attempt, name.Number)
}

// Index sums up the versions of one of a job's indexes.
type Index struct {
	Version IndexVersion // the one in use, or else the last that was, or else the newest
	Used    bool         // false in the last of those cases
	Waits   int
	Waited  time.Duration
}

// Indexes returns a job's indexes, by name.
func (s *Store) Indexes(ctx context.Context, jobID string) ([]Index, error) {
	return queryAll(ctx, s.pool, func(row pgx.CollectableRow) (index Index, err error) {
		index.Version, err = scanIndexVersion(row, &index.Used, &index.Waits, (*int64)(&index.Waited))
		return index, err
	}, `
		WITH chosen AS (
			SELECT DISTINCT ON (name) position, state = 'serving' OR adopted_at_step IS NOT NULL AS used,
				count(*) FILTER (WHERE waited > 0) OVER each_index AS waits, least(sum(waited) OVER each_index, 9e18)::bigint AS waited
			FROM index_versions WHERE job_id = $1 WINDOW each_index AS (PARTITION BY name)
			ORDER BY name, used DESC, reported_in DESC, state = 'serving' DESC, position DESC)
		SELECT `+indexVersionColumns+`, used, waits, chosen.waited`+indexVersionTables+`
		JOIN chosen ON chosen.position = v.position WHERE v.job_id = $1 ORDER BY v.name`, jobID)
}

// FilesOf returns a stored version's files, for DeleteCheckpoint.
func (s *Store) FilesOf(ctx context.Context, v IndexVersion) (Checkpoint, error) {
	if v.ID == "" {
		return Checkpoint{}, notInStorage(v)
	}
	return queryOne(ctx, s.pool, scanCheckpoint, filesByID, v.ID)
}

// SetIndexVersionPinned is SetPinned for a version.
func (s *Store) SetIndexVersionPinned(ctx context.Context, v IndexVersion, pinned bool) (err error) {
	if v.ID != "" {
		_, err = s.setPinned(ctx, filesByID, v.ID, pinned)
	} else if pinned {
		err = notInStorage(v)
	}
	return err
}

func notInStorage(v IndexVersion) error {
	return refusef("this version is not in storage: it is %s", v.State)
}

// checkUnused refuses a version's files while any job serves it, or is about to.
func (c *change) checkUnused(ctx context.Context, files string) error {
	users, err := queryAll(ctx, c, pgx.RowTo[string], `
		SELECT DISTINCT v.job_id`+indexVersionTables+`
		WHERE v.files = $1 AND v.state IN ('ready', 'serving') AND a.phase <> 'ended' ORDER BY v.job_id`, files)
	if len(users) > 0 {
		return refusef("this version is in use by job %s", words.List(users))
	}
	return err
}
