package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/wake"
)

func (a *app) saveCommand() *cobra.Command {
	command := &cobra.Command{Use: "save JOB", Short: "Make a job save a checkpoint now, and print its path once it is durable", Args: takes(1, 1)}
	noWait := command.Flags().Bool("no-wait", false, "return as soon as the job has been asked")
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		earlier, err := c.recentSaves(ctx, j.ID)
		if err != nil {
			return err
		}
		if j, err = client.Decode[client.Job](c.SaveJob(ctx, j.ID)); err != nil {
			return err
		}
		a.Notify(fmt.Sprintf("job %s has been asked to save", j.ID))
		if *noWait {
			return nil
		}
		var since time.Time
		if len(earlier) > 0 {
			since = earlier[0].At
		}
		saved, err := c.awaitSave(ctx, j, since)
		if err == nil {
			fmt.Fprintln(a.Out, saved.Path)
		}
		return err
	})
	return command
}

// recentSaves returns a job's last saves to storage in any state, newest first.
func (c cluster) recentSaves(ctx context.Context, jobID string) ([]client.Checkpoint, error) {
	page, err := client.Decode[client.CheckpointPage](c.ListCheckpoints(ctx, jobID, &client.ListCheckpointsParams{Deleted: new(true)}))
	return slices.DeleteFunc(page.Items, func(save client.Checkpoint) bool { return save.Kind == client.CheckpointKindMemory }), err
}

// awaitSave waits for the outcome of the first save after a time.
func (c cluster) awaitSave(ctx context.Context, asked client.Job, since time.Time) (none client.Checkpoint, _ error) {
	for wake.Sleep(ctx, 100*time.Millisecond) {
		// The job comes first: once it has ended, its list is whole.
		j, err := persist(ctx, time.Minute, func() (client.Job, error) { return client.Decode[client.Job](c.GetJob(ctx, asked.ID)) })
		if err != nil {
			return none, err
		}
		saves, err := persist(ctx, time.Minute, func() ([]client.Checkpoint, error) { return c.recentSaves(ctx, j.ID) })
		if err != nil {
			return none, err
		}
		staged := false
		for _, save := range slices.Backward(saves) {
			switch {
			case !save.At.After(since):
			case save.State == client.CheckpointStateDurable:
				return save, nil
			case save.State == client.CheckpointStateFailed:
				return none, fmt.Errorf("the save of step %d failed: %s", save.Step, *cmp.Or(save.Error, new("")))
			case save.State == client.CheckpointStateStaged:
				staged = true
			}
		}
		if j.State.Ended() {
			return none, fmt.Errorf("job %s ended as %s before it saved", j.ID, j.State)
		}
		if len(j.Attempts) > len(asked.Attempts) && !staged {
			return none, fmt.Errorf("job %s restarted before it saved; ask again", j.ID)
		}
	}
	return none, ctx.Err()
}
