package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
)

func (a *app) checkpointsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "checkpoints",
		Short: "List, pin, delete, verify and convert checkpoints",
		Long:  "Work with checkpoints. CHECKPOINT is JOB@STEP, JOB@latest, or a checkpoint's id.",
		Args:  cobra.NoArgs,
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(a.listCheckpointsCommand(), &cobra.Command{
		Use:   "pin CHECKPOINT",
		Short: "Keep a checkpoint from being deleted",
		Args:  takes(1, 1),
		RunE: a.withCheckpoint(func(ctx context.Context, c cluster, checkpoint client.Checkpoint) error {
			return client.Discard(c.PinCheckpoint(ctx, checkpoint.ID))
		}),
	}, &cobra.Command{
		Use:   "unpin CHECKPOINT",
		Short: "Let a checkpoint be deleted again",
		Args:  takes(1, 1),
		RunE: a.withCheckpoint(func(ctx context.Context, c cluster, checkpoint client.Checkpoint) error {
			return client.Discard(c.UnpinCheckpoint(ctx, checkpoint.ID))
		}),
	}, a.deleteCheckpointCommand())
	command.AddCommand(a.checkpointFileCommands()...)
	return command
}

func (a *app) listCheckpointsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list JOB", Short: "List a job's checkpoints, newest first", Args: takes(1, 1)}
	all := command.Flags().Bool("all", false, "include those that have been deleted")
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		checkpoints, err := c.AllCheckpoints(ctx, j.ID, client.ListCheckpointsParams{Deleted: all})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(checkpoints)
		}
		a.Checkpoints(checkpoints)
		return nil
	})
	return command
}

func (a *app) deleteCheckpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete CHECKPOINT",
		Short: "Delete a checkpoint from storage, and wait for that",
		Args:  takes(1, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			checkpoint, err := c.findCheckpoint(ctx, args[0])
			if err != nil {
				return err
			}
			if err := c.checkMeant(ctx, args[0], checkpoint); err != nil {
				return err
			}
			return a.deleteCheckpoint(ctx, c, checkpoint)
		}),
	}
}

// checkMeant refuses a name that is ambiguous, and a checkpoint that the named job has only inherited.
func (c cluster) checkMeant(ctx context.Context, text string, checkpoint client.Checkpoint) error {
	reference, byJob := job.ParseCheckpointReference(text)
	if !byJob {
		return nil
	}
	named, err := c.jobToEnd(ctx, reference.Job)
	if err == nil && named != checkpoint.Job {
		err = fmt.Errorf("%s was saved by job %s, which %s resumes; to delete it, give %[2]s@%[4]d", text, checkpoint.Job, named, checkpoint.Step)
	}
	return err
}

func (a *app) deleteCheckpoint(ctx context.Context, c cluster, checkpoint client.Checkpoint) error {
	j, err := client.Decode[client.Job](c.DeleteCheckpoint(ctx, checkpoint.ID, c.deletionRequest()))
	if err != nil {
		return err
	}
	a.Notify(fmt.Sprintf("job %s is deleting the checkpoint of step %d at %s", j.ID, checkpoint.Step, checkpoint.Path))
	return a.wait(ctx, c, j)
}

func (c cluster) deletionRequest() (request client.DeletionRequest) {
	if c.Local { // the job had the submitter's environment, with any credentials for storage
		request.BaseEnv = environ.Parse(os.Environ())
		maps.DeleteFunc(request.BaseEnv, func(key, value string) bool { return !utf8.ValidString(key + value) })
	}
	return request
}

// withCheckpoint is withCluster for a command whose one argument is a checkpoint.
func (a *app) withCheckpoint(run func(context.Context, cluster, client.Checkpoint) error) func(*cobra.Command, []string) error {
	return a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		checkpoint, err := c.findCheckpoint(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, checkpoint)
	})
}

// findCheckpoint takes JOB@STEP, JOB@latest or a checkpoint's id.
func (c cluster) findCheckpoint(ctx context.Context, reference string) (client.Checkpoint, error) {
	checkpoint, err := client.Decode[client.Checkpoint](c.GetCheckpoint(ctx, reference))
	if _, byJob := job.ParseCheckpointReference(reference); !byJob && client.StatusOf(err) == http.StatusNotFound {
		err = fmt.Errorf("%w; give JOB@STEP, JOB@latest, or an id from: rankyard checkpoints list JOB", err)
	}
	return checkpoint, err
}
