package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel JOB",
		Short: "Cancel a job: SIGTERM, then SIGKILL after its grace period",
		Args:  takes(1, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			id, err := c.jobToEnd(ctx, args[0])
			if err != nil {
				return err
			}
			j, err := client.Decode[client.Job](c.CancelJob(ctx, id))
			if err != nil {
				return err
			}
			if j.State.Ended() {
				a.Notify(fmt.Sprintf("job %s has ended as %s", j.ID, j.State))
			} else {
				a.Notify(fmt.Sprintf("job %s is %s", j.ID, j.Reason))
			}
			return nil
		}),
	}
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
