package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{Use: "show JOB", Short: "Show a job's state, its ranks, and why it failed", Args: takes(1, 1)}
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(_ context.Context, _ cluster, j client.Job) error {
		if *asJSON {
			return a.JSON(j)
		}
		a.Job(j)
		return nil
	})
	return command
}
