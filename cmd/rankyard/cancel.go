package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) cancelCommand() *cobra.Command {
	command := &cobra.Command{Use: "cancel JOB | --label KEY=VALUE", Short: "Cancel jobs: SIGTERM, then SIGKILL after their grace period"}
	return a.jobOrLabels(command, func(ctx context.Context, c cluster, reference string) error {
		id, err := c.jobToEnd(ctx, reference)
		if err != nil {
			return err
		}
		return a.cancel(ctx, c, id)
	}, a.cancelAll)
}

// cancelAll takes those that wait first, or they would start in the others' place.
func (a *app) cancelAll(ctx context.Context, c cluster, jobs []client.JobSummary) error {
	if !slices.ContainsFunc(jobs, func(j client.JobSummary) bool { return !j.State.Ended() }) {
		a.Notify("all those jobs have ended already")
	}
	for _, state := range []client.JobState{client.JobStateQueued, client.JobStateRunning} {
		for _, j := range jobs {
			if j.State != state {
				continue
			}
			if err := a.cancel(ctx, c, j.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *app) cancel(ctx context.Context, c cluster, id string) error {
	j, err := client.Decode[client.Job](c.CancelJob(ctx, id))
	switch {
	case err != nil:
	case j.State.Ended():
		a.Notify(fmt.Sprintf("job %s has ended as %s", j.ID, j.State))
	default:
		a.Notify(fmt.Sprintf("job %s is %s", j.ID, j.Reason))
	}
	return err
}

// jobToEnd refuses a name if a job under way has it, other than the newest.
func (c cluster) jobToEnd(ctx context.Context, reference string) (string, error) {
	newest, err := c.findJob(ctx, reference)
	if err != nil || newest.ID == reference {
		return reference, err
	}
	active, err := c.ActiveJobs(ctx, client.ListJobsParams{Name: &reference, Owner: &newest.Owner})
	if err != nil || len(active) == 0 {
		return newest.ID, err
	}
	if len(active) == 1 && active[0].ID == newest.ID {
		return newest.ID, nil
	}
	var ids []string
	for _, j := range active {
		ids = append(ids, j.ID)
	}
	return "", fmt.Errorf("the name %s is ambiguous, so give an id; under way: %s", reference, words.List(ids))
}
