package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// Refusal is an ErrConflict that says why, in words for the user.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Unwrap returns ErrConflict.
func (Refusal) Unwrap() error { return ErrConflict }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// leadsRoleOrMesh is the SQL for a placement p whose runner deletes old checkpoints, as a
// role's first does, or old index versions, as the mesh's first does, which is the first by name.
const leadsRoleOrMesh = `(EXISTS (SELECT FROM json_array_elements(p.shares) share WHERE share ->> 'node_rank' = '0')
	OR p.node = (SELECT min(node) FROM placements WHERE job_id = p.job_id AND attempt = p.attempt))`

// mayYetCollect is the SQL for such a placement that is still at work.
const mayYetCollect = `p.desired AND NOT p.ended AND ` + leadsRoleOrMesh

// SetPinned pins or unpins a checkpoint, and tells the runners that could delete it.
func (s *Store) SetPinned(ctx context.Context, id string, pinned bool) (Checkpoint, error) {
	return s.setPinned(ctx, checkpointByID, id, pinned)
}

func (s *Store) setPinned(ctx context.Context, byID, id string, pinned bool) (row Checkpoint, err error) {
	err = transact(ctx, s.pool, func(c *change) error {
		if row, err = queryOne(ctx, c, scanCheckpoint, byID+` FOR UPDATE`, id); err != nil || row.Pinned == pinned {
			return err
		}
		if row.Pinned = pinned; pinned {
			if err := c.checkPin(ctx, row); err != nil {
				return err
			}
		}
		nodes, err := queryAll(ctx, c, pgx.RowTo[string], `SELECT DISTINCT node FROM placements p WHERE `+mayYetCollect)
		if err != nil {
			return err
		}
		c.command(nodes...)
		_, err = c.Exec(ctx, `UPDATE checkpoints SET pinned = $2 WHERE id = $1`, id, pinned)
		return err
	})
	return row, err
}

func (c *change) checkPin(ctx context.Context, row Checkpoint) error {
	if row.DeletionJob != "" {
		return refusef("this %s is being deleted by job %s", row.noun(), row.DeletionJob)
	}
	if row.State != job.CheckpointDurable {
		return refusef("only a durable %s can be pinned, and this one is %s", row.noun(), row.State)
	}
	type placement struct{ Job, Node string }
	deaf, err := queryAll(ctx, c, pgx.RowToStructByPos[placement], `
		SELECT p.job_id, p.node FROM placements p JOIN nodes n ON n.name = p.node
		WHERE `+mayYetCollect+` AND p.loss IS NULL AND `+nodeState+` <> 'ready'
			AND (p.job_id = $1 OR EXISTS (SELECT FROM folders WHERE job_id = p.job_id AND path = $2))
		LIMIT 1`, row.Job, row.Folder)
	if len(deaf) > 0 {
		return refusef("job %s could still delete this %s, and cannot be told of the pin while %s is disconnected; try again later",
			deaf[0].Job, row.noun(), deaf[0].Node)
	}
	return err
}

// DeleteCheckpoint queues the built-in job that deletes a checkpoint or an index's version, unless
// one is under way, and returns that job's id.
func (s *Store) DeleteCheckpoint(ctx context.Context, id string, deletion Submission) (jobID string, err error) {
	err = transact(ctx, s.pool, func(c *change) error {
		row, err := queryOne(ctx, c, scanCheckpoint, filesByID+` FOR UPDATE`, id)
		switch jobID = row.DeletionJob; {
		case err != nil || jobID != "":
			return err
		case row.Pinned:
			return refusef("this %s is pinned; unpin it first", row.noun())
		case row.Kind == job.InMemory || row.State != job.CheckpointDurable && row.State != job.CheckpointDamaged:
			return refusef("this %s is not in storage: it is %s", row.noun(), row.State)
		case row.Kind == job.OfIndex:
			if err := c.checkUnused(ctx, id); err != nil {
				return err
			}
		}
		j, err := c.insertJob(ctx, deletion)
		if jobID = j.ID; err == nil {
			_, err = c.Exec(ctx, `UPDATE checkpoints SET deletion_job = $2 WHERE id = $1`, id, jobID)
		}
		return err
	})
	return jobID, err
}

// settleDeletion records how a built-in job has ended on the checkpoint that it was to delete.
func (c *change) settleDeletion(ctx context.Context, deletion job.Job) error {
	rows, err := queryAll(ctx, c, scanCheckpoint,
		`UPDATE checkpoints SET deletion_job = NULL WHERE deletion_job = $1 RETURNING `+checkpointColumns, deletion.ID)
	if len(rows) == 0 || rows[0].State == job.CheckpointDeleted {
		return err
	}
	record := job.Checkpoint{ID: rows[0].ID, State: job.CheckpointDeleted}
	if deletion.State != job.Succeeded {
		record.State, record.Error = rows[0].State, fmt.Sprintf("job %s did not delete it: %s", deletion.ID, deletion.Reason)
	}
	return c.register(ctx, rows[0].Job, storableCheckpoint(record))
}
