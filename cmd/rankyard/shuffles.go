package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) shufflesCommand() *cobra.Command {
	command := &cobra.Command{Use: "shuffles JOB", Short: "List the rounds of a job's shuffles, newest first", Args: takes(1, 1)}
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		rounds, err := c.AllShuffles(ctx, j.ID)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(rounds)
		}
		a.Shuffles(rounds)
		return nil
	})
	return command
}
