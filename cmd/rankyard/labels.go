package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

// jobOrLabels makes a command take either one job, or --label for all of an owner's that match, newest first.
func (a *app) jobOrLabels(command *cobra.Command, one func(context.Context, cluster, string) error, many func(context.Context, cluster, []client.JobSummary) error) *cobra.Command {
	labels := command.Flags().StringArray("label", nil, "in place of JOB, all your jobs with the label `KEY=VALUE`")
	owner := command.Flags().String("owner", "", "with --label, this owner's jobs instead")
	command.Args = func(command *cobra.Command, args []string) error {
		if len(*labels) > 0 {
			return takes(0, 0)(command, args)
		}
		return takes(1, 1)(command, args)
	}
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		if len(args) > 0 {
			return one(ctx, c, args[0])
		}
		if *owner == "" {
			caller, err := client.Decode[client.Token](c.GetSession(ctx))
			if *owner = caller.User; err != nil {
				return err
			}
		}
		jobs, err := client.All[client.JobSummary](func(cursor *string) (*http.Response, error) {
			return c.ListJobs(ctx, &client.ListJobsParams{Label: labels, Owner: owner, Limit: new(client.MaxPage), Cursor: cursor})
		})
		if err != nil {
			return err
		}
		if len(jobs) == 0 {
			return fmt.Errorf("no job of %s's has the label %s", *owner, strings.Join(*labels, " and "))
		}
		return many(ctx, c, jobs)
	})
	return command
}
