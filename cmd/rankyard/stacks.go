package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) stacksCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stacks JOB",
		Short: "Show where each rank's Python is, the odd ones first",
		Long: "Show where each rank's Python is, with like ranks together and the odd ones first. The ranks are read from\n" +
			"outside, and do not notice. For a job that ended in a hang, it shows the stacks that were kept.",
		Args: takes(1, 1),
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		stacks, err := client.Decode[client.Stacks](c.GetStacks(ctx, j.ID))
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(stacks)
		}
		a.Stacks(stacks)
		return nil
	})
	return command
}
