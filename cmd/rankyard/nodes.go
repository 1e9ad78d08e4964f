package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) nodesCommand() *cobra.Command {
	command := &cobra.Command{Use: "nodes", Short: "List nodes, add one, or take one out of use", Args: takes(0, 0)}
	command.AddCommand(a.addNodeCommand(), a.cordonCommand(), a.drainCommand(), a.uncordonCommand(), a.removeNodeCommand())
	asJSON := jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, _ []string) error {
		nodes, err := c.AllNodes(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(nodes)
		}
		a.Nodes(nodes)
		return nil
	})
	return command
}
