package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// Absence is an ErrNotFound that says what is missing, in words for the user.
type Absence string

func (a Absence) Error() string { return string(a) }

// Unwrap returns ErrNotFound.
func (Absence) Unwrap() error { return ErrNotFound }

// Asker is who wants to know what a reference means.
type Asker struct {
	Owner string
	Job   string // if it is one of a job's ranks
}

// FindCheckpoint returns what JOB@STEP or JOB@latest means. What a job has not saved itself is looked for in the jobs that it resumes.
func (s *Store) FindCheckpoint(ctx context.Context, reference job.CheckpointReference, asker Asker) (none Checkpoint, _ error) {
	meant, err := s.jobsMeant(ctx, reference.Job, asker)
	if err != nil {
		return none, err
	}
	if len(meant) == 0 {
		return none, Absence(fmt.Sprintf("no job has the id %s, and none of yours has that name", reference.Job))
	}
	found, err := s.nearestCheckpoints(ctx, meant, reference.Step)
	switch {
	case err != nil:
		return none, err
	case len(found) == 0:
		return none, absenceOf(reference, meant)
	case slices.ContainsFunc(found, func(c Checkpoint) bool { return c.Folder != found[0].Folder }):
		return none, Refusal(fmt.Sprintf("job %[1]s has checkpoints of step %[2]d in several folders, so pick one from: rankyard checkpoints list %[1]s", found[0].Job, found[0].Step))
	}
	return found[0], nil
}

// jobsMeant returns the job with an id, or else the owner's newest of that name. A job
// that gives its own name may well mean an earlier one, and so gets them all, newest first.
func (s *Store) jobsMeant(ctx context.Context, idOrName string, asker Asker) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT id FROM jobs WHERE id = $1 OR name = $1 AND owner = $2 ORDER BY id = $1 DESC, position DESC
		LIMIT CASE WHEN EXISTS (SELECT FROM jobs WHERE id = $1) OR NOT EXISTS (SELECT FROM jobs WHERE id = $3 AND name = $1) THEN 1 END`,
		idOrName, asker.Owner, asker.Job)
}

// nearestCheckpoints goes through the jobs, each followed by those that it resumes. Of the first that
// has any, it returns the stored checkpoints of a step, newest first, or with no step the newest durable one.
func (s *Store) nearestCheckpoints(ctx context.Context, jobIDs []string, step *int64) ([]Checkpoint, error) {
	return queryAll(ctx, s.pool, scanCheckpoint, `
		WITH RECURSIVE line (job_id, place, generation) AS (
			SELECT id, place, 0 FROM unnest($1::text[]) WITH ORDINALITY AS given (id, place)
			UNION ALL
			SELECT resumed_from, place, generation + 1 FROM line JOIN jobs ON id = job_id WHERE resumed_from IS NOT NULL
		), stored AS (
			SELECT *, rank() OVER (ORDER BY place, generation) AS nearness FROM checkpoints JOIN line USING (job_id)
			WHERE kind NOT IN ('memory', 'index') AND CASE WHEN $2::bigint IS NULL
				THEN state = 'durable' AND deletion_job IS NULL
				ELSE step = $2 AND state IN ('durable', 'damaged') END)
		SELECT `+checkpointColumns+` FROM stored WHERE nearness = 1
		ORDER BY at DESC, id DESC LIMIT CASE WHEN $2 IS NULL THEN 1 END`, jobIDs, step)
}

func absenceOf(reference job.CheckpointReference, meant []string) Absence {
	what := "durable checkpoint"
	if reference.Step != nil {
		what = fmt.Sprintf("checkpoint of step %d in storage", *reference.Step)
	}
	if len(meant) > 1 {
		return Absence(fmt.Sprintf("none of your %d jobs named %s has a %s", len(meant), reference.Job, what))
	}
	return Absence(fmt.Sprintf("job %[1]s has no %[2]s; see: rankyard checkpoints list %[1]s", meant[0], what))
}
