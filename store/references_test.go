package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

func (f fixture) nameJob(id, name, resumedFrom string) {
	_, err := storetest.Connect(f.t, f.url).Exec(f.ctx, `UPDATE jobs SET name = $2, resumed_from = nullif($3, '') WHERE id = $1`, id, name, resumedFrom)
	require.NoError(f.t, err)
}

func (f fixture) laterJob(name, resumedFrom string) string {
	j, _, err := f.CreateJob(f.ctx, store.Submission{Owner: "ada", Spec: spec()})
	require.NoError(f.t, err)
	f.nameJob(j.ID, name, resumedFrom)
	return j.ID
}

// meaning returns "JOB STEP", or the error.
func (f fixture) meaning(text string, asker store.Asker) string {
	reference, _ := job.ParseCheckpointReference(text)
	c, err := f.FindCheckpoint(f.ctx, reference, asker)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(c.Job, " ", c.Step)
}

func TestWhatAReferenceMeans(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		id, name, owner := f.key.Job, "train", store.Asker{Owner: "ada"}
		f.nameJob(id, name, "")
		elsewhere := save(2, job.Numbered, job.CheckpointDurable)
		elsewhere.ID, elsewhere.Folder = "other", "/other"
		f.spool(nil, save(1, job.Numbered, job.CheckpointDeleted), save(2, job.Numbered, job.CheckpointDurable), elsewhere,
			save(3, job.Snapshot, job.CheckpointDurable), save(4, job.Numbered, job.CheckpointDamaged),
			save(5, job.Numbered, job.CheckpointStaged), save(6, job.InMemory, job.CheckpointStaged))

		assert.Equal(t, id+" 3", f.meaning(name+"@latest", owner))
		assert.Equal(t, id+" 4", f.meaning(name+"@4", owner), "a damaged one can still be verified and deleted")
		assert.Contains(t, f.meaning(id+"@2", owner), "of step 2 in several folders")
		for _, step := range []string{"1", "5", "6", "7"} {
			assert.Contains(t, f.meaning(id+"@"+step, owner), "has no checkpoint of step "+step+" in storage")
		}
		stranger := store.Asker{Owner: "stranger"}
		assert.Equal(t, id+" 3", f.meaning(id+"@latest", stranger))
		assert.Contains(t, f.meaning(name+"@latest", stranger), "none of yours has that name")

		namesake := f.laterJob(name, "")
		assert.Contains(t, f.meaning(name+"@latest", owner), "job "+namesake+" has no durable checkpoint")
		itself := store.Asker{Owner: "ada", Job: namesake}
		assert.Equal(t, id+" 3", f.meaning(name+"@latest", itself))
		assert.Equal(t, "none of your 2 jobs named "+name+" has a checkpoint of step 7 in storage", f.meaning(name+"@7", itself))
	})
}

func TestAResumedJobFallsBackOnThoseThatItResumes(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		first, owner := f.key.Job, store.Asker{Owner: "ada"}
		second := f.laterJob("second", first)
		f.laterJob("third", second)
		again := save(2, job.Numbered, job.CheckpointDurable)
		again.ID = "again"
		f.spool(nil, save(1, job.Numbered, job.CheckpointDurable), save(2, job.Numbered, job.CheckpointDurable), save(3, job.Numbered, job.CheckpointDurable), again)
		assert.Equal(t, first+" 3", f.meaning("third@latest", owner))

		_, err := storetest.Connect(t, f.url).Exec(f.ctx, `UPDATE checkpoints SET job_id = $1 WHERE id = 'again'`, second)
		require.NoError(t, err)
		for reference, want := range map[string]string{
			"third@latest": second + " 2", "third@2": second + " 2", "third@1": first + " 1", first + "@2": first + " 2",
		} {
			assert.Equal(t, want, f.meaning(reference, owner), reference)
		}
	})
}
