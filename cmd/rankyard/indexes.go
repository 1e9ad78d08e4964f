package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/stored/filetool"
)

const versionHelp = "VERSION is a number, which means the latest attempt's; ATTEMPT.NUMBER; or latest, the newest in storage."

func (a *app) indexesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "indexes",
		Short: "List, pin, delete, search and export the versions of a job's indexes",
		Long:  "Work with the versions of a job's indexes.\n\n" + versionHelp,
		Args:  cobra.NoArgs,
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(a.listIndexesCommand(),
		a.versionCommand("pin", "Keep a version from being deleted", cluster.jobID,
			func(ctx context.Context, c cluster, jobID, index, version string) error {
				return client.Discard(c.PinIndexVersion(ctx, jobID, index, version))
			}),
		a.versionCommand("unpin", "Let a version be deleted again", cluster.jobID,
			func(ctx context.Context, c cluster, jobID, index, version string) error {
				return client.Discard(c.UnpinIndexVersion(ctx, jobID, index, version))
			}),
		a.versionCommand("delete", "Delete a version from storage, and wait for that", cluster.jobToEnd, a.deleteIndexVersion),
		a.searchIndexCommand(), a.exportIndexCommand())
	return command
}

func (a *app) listIndexesCommand() *cobra.Command {
	command := &cobra.Command{Use: "list JOB", Short: "List the versions of a job's indexes, newest first", Args: takes(1, 1)}
	all := command.Flags().Bool("all", false, "include those that have been deleted")
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		versions, err := c.AllIndexVersions(ctx, j.ID, client.ListIndexVersionsParams{Deleted: all})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(versions)
		}
		a.IndexVersions(j.ID, versions)
		return nil
	})
	return command
}

type (
	jobFinder     func(cluster, context.Context, string) (id string, err error)
	versionAction func(ctx context.Context, c cluster, jobID, index, version string) error
)

func (c cluster) jobID(ctx context.Context, reference string) (string, error) {
	j, err := c.findJob(ctx, reference)
	return j.ID, err
}

func (a *app) versionCommand(verb, short string, find jobFinder, run versionAction) *cobra.Command {
	return &cobra.Command{
		Use: verb + " JOB NAME@VERSION", Short: short, Long: short + ".\n\n" + versionHelp, Args: takes(2, 2), RunE: a.withVersion(find, run),
	}
}

// withVersion is withCluster for a command whose first arguments are JOB NAME@VERSION.
func (a *app) withVersion(find jobFinder, run versionAction) func(*cobra.Command, []string) error {
	return a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		index, version, _ := strings.Cut(args[1], "@")
		if index == "" || version == "" {
			return fmt.Errorf("give NAME@VERSION, such as passages@7 or passages@latest, not %q", args[1])
		}
		jobID, err := find(c, ctx, args[0])
		if err != nil {
			return err
		}
		if err = run(ctx, c, jobID, index, version); client.StatusOf(err) == http.StatusNotFound {
			err = fmt.Errorf("%w; see: rankyard indexes list %s", err, jobID)
		}
		return err
	})
}

func (a *app) deleteIndexVersion(ctx context.Context, c cluster, jobID, index, version string) error {
	j, err := client.Decode[client.Job](c.DeleteIndexVersion(ctx, jobID, index, version, c.deletionRequest()))
	if err != nil {
		return err
	}
	a.Notify(fmt.Sprintf("job %s is deleting %s@%s", j.ID, index, version))
	return a.wait(ctx, c, j)
}

func (a *app) exportIndexCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export (JOB NAME@VERSION | PATH) OUT",
		Short: "Write a version's ids and vectors to one safetensors file",
		Long: "Write a version to one safetensors file, as the tensors ids and vectors.\n\n" + versionHelp +
			"\nPATH needs no server. It is a version's folder or manifest, or an index's folder, which means its newest.",
		Args: takes(2, 3),
		RunE: func(command *cobra.Command, args []string) error {
			out := args[len(args)-1]
			if len(args) == 2 {
				from, err := openPath(args[0])
				if err != nil {
					return err
				}
				return a.exportVersion(command.Context(), from, out)
			}
			return a.withVersion(cluster.jobID, func(ctx context.Context, c cluster, jobID, index, version string) error {
				v, err := client.Decode[client.IndexVersion](c.GetIndexVersion(ctx, jobID, index, version))
				if err != nil {
					return err
				}
				if v.ID == "" || v.State == client.IndexVersionStateDeleted {
					return fmt.Errorf("%s is not in storage: it is %s", args[1], v.State)
				}
				from, err := a.openSaved(ctx, c, saved{args[1], v.Path, v.ID, v.Nodes})
				if err != nil {
					return err
				}
				return a.exportVersion(ctx, from, out)
			})(command, args)
		},
	}
}

func (a *app) exportVersion(ctx context.Context, from filetool.Path, out string) error {
	return a.export(ctx, from, out, filetool.Choice{Entry: "index"}, func(done filetool.Converted) string {
		return fmt.Sprintf("ids and vectors (%s)", humanize.IBytes(uint64(done.Bytes)))
	})
}
