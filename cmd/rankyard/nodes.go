package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) nodesCommand() *cobra.Command {
	command := &cobra.Command{Use: "nodes", Short: "List nodes", Args: takes(0, 0)}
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
