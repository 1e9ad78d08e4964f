package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// An id or a node's name is cut here, so that an index can hold it.
const maxKeyBytes = 128

// registerCheckpoints takes a batch's records. It drops those that make no sense
// and mends odd text, or the batch would be sent for ever.
func (c *change) registerCheckpoints(ctx context.Context, batch wire.Logs) error {
	files, err := c.filesOfIndexVersions(ctx, batch)
	records := slices.Concat(batch.Checkpoints, files)
	if err != nil || len(records) == 0 {
		return err
	}
	byID := func(a, b job.Checkpoint) int { return cmp.Compare(a.ID, b.ID) } // the order of locking
	for _, record := range slices.SortedStableFunc(slices.Values(records), byID) {
		if record.ID == "" || record.State.Before(job.CheckpointStaged) {
			continue
		}
		if err := c.register(ctx, batch.Job, storableCheckpoint(record)); err != nil {
			return err
		}
	}
	// A node that was lost can speak after the job's end.
	state, err := queryOne(ctx, c, pgx.RowTo[job.State], `SELECT state FROM jobs WHERE id = $1`, batch.Job)
	if err != nil || !state.Ended() {
		return err
	}
	return c.settleCheckpoints(ctx, batch.Job)
}

func (c *change) register(ctx context.Context, jobID string, record job.Checkpoint) error {
	// The idle update locks a row that exists, and returns it.
	before, err := queryOne(ctx, c, scanCheckpoint, `
		INSERT INTO checkpoints (id, state) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET state = checkpoints.state
		RETURNING `+checkpointColumns, record.ID, record.State)
	if err != nil {
		return err
	}
	if before.Durable > 0 && before.Job != jobID { // a job may delete another's, or find it damaged, but not say where it is
		record = job.Checkpoint{ID: record.ID, State: record.State, Error: record.Error}
	}
	after := before
	if after.Checkpoint = before.Merge(record); after.Kind != "" {
		after.Job = cmp.Or(before.Job, jobID)
	}
	if after.Kind == job.InMemory && after.State == job.CheckpointDeleted {
		_, err = c.Exec(ctx, `DELETE FROM checkpoints WHERE id = $1`, after.ID)
		return err
	}
	if after.State != before.State || after.Job != before.Job {
		c.announceCheckpoint(after)
	}
	if before.Pinned && after.State == job.CheckpointDeleted {
		after.Pinned = false
	}
	_, err = c.Exec(ctx, `
		UPDATE checkpoints SET job_id = nullif($2, ''), state = $3, kind = $4, role = $5, attempt = $6, step = $7, ranks = $8, bytes = $9,
			folder = $10, path = $11, nodes = $12, at = $13, blocked = $14, to_durable = $15, error = $16, pinned = $17
		WHERE id = $1`, after.ID, after.Job, after.State, after.Kind, after.Role, after.Attempt, after.Step, after.Ranks, after.Bytes,
		after.Folder, after.Path, after.Nodes, after.At, int64(after.Blocked), int64(after.Durable), after.Error, after.Pinned)
	return err
}

// announceCheckpoint is silent about saves to memory and index versions, which may come at every step.
func (c *change) announceCheckpoint(row Checkpoint) {
	if row.Job == "" || row.Kind == job.InMemory || row.Kind == job.OfIndex || row.State == job.CheckpointStaged {
		return
	}
	message := fmt.Sprintf("the checkpoint of step %d at %s is %s", row.Step, row.Path, row.State)
	if row.State == job.CheckpointFailed {
		message = fmt.Sprintf("the save of step %d failed", row.Step)
	}
	if row.Error != "" {
		message += ": " + row.Error
	}
	if row.State == job.CheckpointDurable && row.Blocked > 0 { // or else it is not known
		c.observe(TalliedBlocking, "", row.Blocked)
	}
	c.emit(Event{Type: "checkpoint." + string(row.State), Job: row.Job, Message: message})
}

// settleCheckpoints gives up what an ended job had only in memory.
func (c *change) settleCheckpoints(ctx context.Context, jobID string) error {
	// Rows of no job wait for a record that they overtook; these have waited long enough.
	_, err := c.Exec(ctx, `
		DELETE FROM checkpoints WHERE job_id = $1 AND kind = 'memory' OR job_id IS NULL AND at < now() - interval '30 days'`, jobID)
	if err != nil {
		return err
	}
	abandoned, err := queryAll(ctx, c, scanCheckpoint, `
		UPDATE checkpoints SET state = 'failed', error = 'the job ended before it reached storage'
		WHERE job_id = $1 AND state = 'staged' RETURNING `+checkpointColumns, jobID)
	for _, row := range abandoned {
		c.announceCheckpoint(row)
	}
	return err
}

func storableCheckpoint(record job.Checkpoint) job.Checkpoint {
	record.ID, record.Nodes = storableUpTo(record.ID, maxKeyBytes), storableNames(record.Nodes)
	for _, text := range []*string{(*string)(&record.Kind), &record.Role, &record.Folder, &record.Path, &record.Error} {
		*text = words.Storable(*text)
	}
	record.At = storableTime(record.At)
	return record
}

func storableTime(at time.Time) time.Time {
	if year := at.Year(); year < 1970 || year > 9000 {
		return time.Now()
	}
	return at
}

func storableNames(names []string) []string {
	storable := make([]string, len(names))
	for i, name := range names {
		storable[i] = storableUpTo(name, maxKeyBytes)
	}
	return storable
}
