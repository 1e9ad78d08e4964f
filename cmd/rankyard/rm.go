package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/fetch"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) rmCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rm JOB",
		Short: "Delete a job's folder from its nodes",
		Long:  "Delete a job's folder, with all that it wrote there, from its nodes. Its record, logs and checkpoints stay.",
		Args:  takes(1, 1),
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	chosen := nodesFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		id, folder, err := c.folderToDelete(ctx, args[0])
		if err != nil {
			return err
		}
		nodes, err := chooseNodes(id, folder, *chosen)
		if err != nil {
			return err
		}
		survey, err := fetch.Source{API: c.Client, Job: id, Nodes: nodes}.Survey(ctx, true)
		if errors.Is(err, fetch.ErrNowhere) {
			a.Notify(fmt.Sprintf("job %s has no folder left on %s", id, words.List(nodes)))
		} else if err != nil {
			return err
		}
		incomplete := a.report(survey.Failures)
		if len(survey.Listings) > 0 {
			if err := a.confirmDeletion(ctx, id, folder, survey.Listings, *yes); err != nil {
				return err
			}
		}
		// A node without the folder may still have the remains of an earlier try.
		return errors.Join(a.deleteFolder(ctx, c, id, survey.Answered), a.pointAtCheckpoints(ctx, c, folder.Jobs), incomplete)
	})
	return command
}

// folderToDelete refuses a name that jobs with different folders have.
func (c cluster) folderToDelete(ctx context.Context, reference string) (id string, folder client.Folder, _ error) {
	j, err := c.findJob(ctx, reference)
	if err != nil {
		return "", folder, err
	}
	if folder, err = client.Decode[client.Folder](c.GetFolder(ctx, j.ID)); err != nil {
		return "", folder, err
	}
	if j.ID != reference {
		namesakes, err := client.All[client.JobSummary](func(cursor *string) (*http.Response, error) {
			return c.ListJobs(ctx, &client.ListJobsParams{Name: &reference, Owner: &j.Owner, Cursor: cursor, Limit: new(client.MaxPage)})
		})
		if err != nil {
			return "", folder, err
		}
		var ids []string
		for _, namesake := range namesakes {
			ids = append(ids, namesake.ID)
		}
		if slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(folder.Jobs, id) }) {
			return "", folder, fmt.Errorf("the name %s is ambiguous, so give an id: %s", reference, words.List(ids))
		}
	}
	if folder.KeptBecause != nil {
		return "", folder, errors.New(*folder.KeptBecause)
	}
	return j.ID, folder, nil
}

func (a *app) confirmDeletion(ctx context.Context, id string, folder client.Folder, listings []fetch.Listing, yes bool) error {
	var sizes []console.FolderSize
	for _, listing := range listings {
		sizes = append(sizes, console.SizeOf(listing.Node, listing.FileListing))
	}
	a.FolderSizes(sizes)
	if len(folder.Jobs) > 1 {
		a.Notify("these jobs share the folder, since each resumed an earlier one: " + words.List(folder.Jobs))
	}
	if yes {
		return nil
	}
	if !a.CanAsk() {
		return errors.New("nothing was deleted: there is no terminal to ask on, so confirm with --yes")
	}
	answer, err := a.Ask(ctx, fmt.Sprintf("Delete the folder of job %s from %s? [y/N]", id, words.Count(len(listings), "node")))
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		err = errors.New("nothing was deleted")
	}
	return err
}

func (a *app) deleteFolder(ctx context.Context, c cluster, id string, nodes []string) error {
	var failures []error
	for _, node := range nodes {
		if err := client.Discard(c.DeleteFolder(ctx, id, node)); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = append(failures, err)
		}
	}
	return a.report(failures)
}

func (a *app) pointAtCheckpoints(ctx context.Context, c cluster, jobs []string) error {
	for _, id := range jobs {
		checkpoints, err := c.AllCheckpoints(ctx, id, client.ListCheckpointsParams{})
		if err != nil {
			return err
		}
		checkpoints = slices.DeleteFunc(checkpoints, func(c client.Checkpoint) bool { return c.State != client.CheckpointStateDurable })
		if len(checkpoints) > 0 {
			a.Notify(fmt.Sprintf("job %[1]s still has %[2]s; see rankyard checkpoints list %[1]s, and delete one with rankyard checkpoints delete %[1]s@STEP",
				id, words.Count(len(checkpoints), "checkpoint")))
		}
	}
	return nil
}
