package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) dashboardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard [JOB]",
		Short: "Print a link that opens the dashboard, signed in",
		Long:  "Print a link that opens the dashboard, or a job in it, signed in. It works once, within an hour.",
		Args:  takes(0, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			page := ""
			if len(args) == 1 {
				j, err := c.findJob(ctx, args[0])
				if err != nil {
					return err
				}
				page = "?next=/jobs/" + j.ID
			}
			link, err := client.Decode[client.SignInLink](c.CreateSignInLink(ctx))
			if err == nil {
				fmt.Fprintln(a.Out, c.URL+link.Path+page)
			}
			return err
		}),
	}
}
