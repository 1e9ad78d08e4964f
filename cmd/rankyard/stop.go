package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop JOB",
		Short: "Make a job save a checkpoint and stop, and wait for that",
		Args:  takes(1, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			id, err := c.jobToEnd(ctx, args[0])
			if err != nil {
				return err
			}
			j, err := client.Decode[client.Job](c.StopJob(ctx, id))
			if err != nil {
				return err
			}
			a.Notify(fmt.Sprintf("job %s has been asked to save and stop; Ctrl-C only stops waiting for it", id))
			return a.wait(ctx, c, j)
		}),
	}
}
