package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// describingStates are those of a record that has the whole version.
var describingStates = []job.IndexState{job.IndexBuilding, job.IndexReady, job.IndexServing, job.IndexStored, job.IndexFailed, job.IndexAbandoned}

// upsertIndexVersions takes a batch's records in order. The attempt that built a version describes
// it best, and the latest to speak of it knows its state, though an earlier one's records may come late.
func (c *change) upsertIndexVersions(ctx context.Context, batch wire.Logs) error {
	for _, record := range batch.Indexes {
		if !slices.Contains(describingStates, record.State) {
			continue
		}
		record = storableIndexVersion(record, batch.Job)
		_, err := c.Exec(ctx, `
			INSERT INTO index_versions AS v (job_id, name, built_by, attempt, number, reported_in, state, files, adopted_at_step, waited, record)
			VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, ''), $9, $10, $11)
			ON CONFLICT (job_id, name, built_by, attempt, number) DO UPDATE SET
				reported_in = greatest(v.reported_in, $6),
				state = CASE WHEN v.reported_in > $6 THEN v.state ELSE excluded.state END,
				record = CASE WHEN (v.built_by, v.attempt) = (v.job_id, excluded.reported_in) THEN excluded.record ELSE v.record END,
				files = coalesce(excluded.files, v.files),
				adopted_at_step = coalesce(v.adopted_at_step, $9), waited = greatest(v.waited, $10)`,
			batch.Job, record.Index, record.Job, record.Attempt, record.Number, batch.Attempt, record.State,
			record.ID, record.AdoptedAtStep, int64(record.Waited), record)
		if err != nil {
			return err
		}
	}
	return nil
}

// filesOfIndexVersions returns what a batch says of versions' files, as records of checkpoints.
func (c *change) filesOfIndexVersions(ctx context.Context, batch wire.Logs) (files []job.Checkpoint, _ error) {
	for _, record := range batch.Indexes {
		switch record = storableIndexVersion(record, batch.Job); {
		case record.ID == "":
		case record.State == job.IndexDeleted:
			files = append(files, job.Checkpoint{ID: record.ID, State: job.CheckpointDeleted})
		case record.State == job.IndexDamaged:
			files = append(files, job.Checkpoint{ID: record.ID, State: job.CheckpointDamaged, Error: record.Error})
		case record.Path != "" && record.State != job.IndexBuilding && record.State != job.IndexFailed:
			// Only its builder knows all its nodes, and another job may have read a copy.
			toDurable := job.Untimed
			if record.Job != batch.Job || record.Attempt != batch.Attempt {
				toDurable = 0
				known, err := queryOne(ctx, c, pgx.RowTo[bool], `SELECT EXISTS (`+filesByID+`)`, record.ID)
				if err != nil {
					return nil, err
				} else if known {
					continue
				}
			}
			files = append(files, job.Checkpoint{
				ID: record.ID, State: job.CheckpointDurable, Kind: job.OfIndex, Attempt: record.Attempt, Step: record.BuiltAtStep,
				Bytes: record.Bytes, Folder: record.Folder, Path: record.Path, Nodes: record.Nodes, At: record.StartedAt, Durable: toDurable,
			})
		}
	}
	return files, nil
}

// storableIndexVersion mends odd text, or the batch would be sent for ever.
func storableIndexVersion(record job.IndexVersion, reporter string) job.IndexVersion {
	record.Job, record.ID = storableUpTo(cmp.Or(record.Job, reporter), maxKeyBytes), storableUpTo(record.ID, maxKeyBytes)
	record.Index, record.Error = storableUpTo(record.Index, 2*maxKeyBytes), words.Storable(record.Error)
	record.StartedAt = storableTime(record.StartedAt).UTC()
	return record
}
