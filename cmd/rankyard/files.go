package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/fetch"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) filesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "files JOB [PATH]",
		Short: "List what a job wrote on each node",
		Long:  "List what a job wrote in its folder, or below PATH, on each node, while it runs or afterwards.",
		Args:  takes(1, 2),
	}
	all := command.Flags().Bool("all", false, "also list what was there before the job, such as its code")
	nodes, asJSON := nodesFlag(command), jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		source, err := c.findFiles(ctx, args[0], append(args, ".")[1], *nodes)
		if err != nil {
			return err
		}
		survey, err := source.Survey(ctx, *all)
		if err != nil {
			return err
		}
		files := []console.NodeFile{}
		for _, listing := range survey.Listings {
			for _, file := range listing.Items {
				if file.Type != client.FileTypeFolder || file.Error != "" {
					files = append(files, console.NodeFile{Node: listing.Node, File: file})
				}
			}
		}
		switch {
		case *asJSON:
			err = a.JSON(files)
		case len(files) > 0:
			a.Files(files, survey.Listings[0].Path)
		case !*all && len(survey.Listings) > 0:
			a.Notify("the job has written nothing there; --all also lists what was there before it")
		}
		return errors.Join(err, a.report(survey.Failures))
	})
	return command
}

func nodesFlag(command *cobra.Command) *[]string {
	return command.Flags().StringSlice("node", nil, "only on these `nodes`")
}

// findFiles returns a path in a job's folder, on the chosen nodes or else on all that may have it.
func (c cluster) findFiles(ctx context.Context, reference, path string, chosen []string) (none fetch.Source, _ error) {
	id, err := c.jobID(ctx, reference)
	if err != nil {
		return none, err
	}
	folder, err := client.Decode[client.Folder](c.GetFolder(ctx, id))
	if err != nil {
		return none, err
	}
	nodes, err := chooseNodes(id, folder, chosen)
	return fetch.Source{API: c.Client, Job: id, Path: path, Nodes: nodes}, err
}

func chooseNodes(jobID string, folder client.Folder, chosen []string) ([]string, error) {
	if len(folder.Nodes) == 0 {
		return nil, fmt.Errorf("job %s has not run on any node, so it has no folder", jobID)
	}
	if len(chosen) == 0 {
		return folder.Nodes, nil
	}
	for _, node := range chosen {
		if !slices.Contains(folder.Nodes, node) {
			return nil, fmt.Errorf("job %s has not run on %s, only on %s", jobID, node, words.List(folder.Nodes))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}

// report tells of the parts of a command's work that have failed, and fails it if there are any.
func (a *app) report(failures []error) error {
	for _, failure := range failures {
		a.Notify(failure.Error())
	}
	if len(failures) > 0 {
		return errReported
	}
	return nil
}
