package main

import (
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/localcluster"
)

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the local cluster and its jobs; its data stays",
		Args:  takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return withLocalCluster(command.Context(), func(local *localcluster.Cluster) error {
				err := local.Stop(command.Context(), a.Notify)
				if err == nil {
					a.Notify("the local cluster is down")
				}
				return err
			})
		},
	}
}
