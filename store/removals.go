package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Removal says that retention has taken something of a job, and by which setting.
type Removal struct {
	Kind string // logs, metrics, events or code
	Note string
}

// Removed is an ErrNotFound for something that retention has taken, in words for the user.
type Removed string

func (r Removed) Error() string { return string(r) }

// Unwrap returns ErrNotFound.
func (Removed) Unwrap() error { return ErrNotFound }

// Removals returns what a job no longer has.
func (s *Store) Removals(ctx context.Context, jobID string) ([]Removal, error) {
	return queryAll(ctx, s.pool, pgx.RowToStructByPos[Removal], `
		SELECT kind, note FROM removals WHERE job_id = $1
		UNION ALL
		SELECT 'code', removal FROM jobs JOIN bundles ON digest = bundle WHERE id = $1 AND removal IS NOT NULL
		ORDER BY kind`, jobID)
}

// noteRemoval takes a job, a kind and a note.
const noteRemoval = `INSERT INTO removals VALUES ($1, $2, $3) ON CONFLICT (job_id, kind) DO UPDATE SET note = excluded.note`

// turnIntoNote takes a job, the id of one of its lines, and a note.
const turnIntoNote = `UPDATE log_lines SET stream = 'rankyard', text = $3, partial = false WHERE job_id = $1 AND id = $2`
