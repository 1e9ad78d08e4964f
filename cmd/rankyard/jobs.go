package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) jobsCommand() *cobra.Command {
	command := &cobra.Command{Use: "jobs", Short: "List jobs, newest first", Args: takes(0, 0)}
	flags := command.Flags()
	states := flags.StringSlice("state", nil, "only jobs in these `states`")
	labels := flags.StringArray("label", nil, "only jobs with the label `KEY=VALUE`")
	name := flags.String("name", "", "only jobs of this name")
	owner := flags.String("owner", "", "only this owner's jobs")
	limit := flags.Int("limit", 100, "list at most this many; 0 for all")
	asJSON := jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, _ []string) error {
		if *limit < 0 {
			return errors.New("--limit must not be negative")
		}
		filter := client.ListJobsParams{
			Label: ifGiven(command, "label", labels), Name: ifGiven(command, "name", name), Owner: ifGiven(command, "owner", owner),
			Limit: new(client.MaxPage),
		}
		var wanted []client.JobState
		for _, state := range *states {
			wanted = append(wanted, client.JobState(state))
		}
		filter.State = ifGiven(command, "state", &wanted)
		jobs := []client.JobSummary{}
		err := client.EachPage(func(cursor *string) (*http.Response, error) {
			filter.Cursor = cursor
			return c.ListJobs(ctx, &filter)
		}, func(page []client.JobSummary) bool {
			jobs = append(jobs, page...)
			return *limit == 0 || len(jobs) <= *limit
		})
		if err != nil {
			return err
		}
		if *limit > 0 && len(jobs) > *limit {
			jobs = jobs[:*limit]
			defer a.Notify(fmt.Sprintf("these are the newest %d; --limit 0 lists all", *limit))
		}
		if *asJSON {
			return a.JSON(jobs)
		}
		a.Jobs(jobs)
		return nil
	})
	return command
}
