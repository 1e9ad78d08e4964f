package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/target"
)

// app is what all subcommands share.
type app struct {
	*console.Console
	forceLocal bool
}

// cluster is a connection to the cluster that a command is meant for.
type cluster struct {
	*client.Client
	target.Target
	home string
}

var errLocalClusterDown = errors.New("no cluster is running; start a local one with rankyard up, or point at another with rankyard login URL")

func (a *app) connect() (cluster, error) {
	home, err := target.Home()
	if err != nil {
		return cluster{}, err
	}
	chosen, err := target.Resolve(home, a.forceLocal)
	if err != nil {
		return cluster{}, err
	}
	c := cluster{Target: chosen, home: home}
	if chosen.Down {
		return c, errLocalClusterDown
	}
	c.Client, err = chosen.Connect()
	return c, err
}

// withCluster makes a RunE of a function that needs the cluster.
func (a *app) withCluster(run func(ctx context.Context, c cluster, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		err = run(command.Context(), c, args)
		if c.Local && errors.Is(err, client.ErrUnreachable) {
			return fmt.Errorf("%w; start it again with: rankyard up", err)
		}
		return err
	}
}

// withJob is withCluster for a command whose one argument is a job.
func (a *app) withJob(run func(ctx context.Context, c cluster, j client.Job) error) func(*cobra.Command, []string) error {
	return a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		j, err := c.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, j)
	})
}

func withLocalCluster(ctx context.Context, use func(*localcluster.Cluster) error) error {
	home, err := target.Home()
	if err != nil {
		return err
	}
	local, err := localcluster.Hold(ctx, home)
	if err != nil {
		return err
	}
	defer local.Release()
	return use(local)
}

// findJob takes an id, or a name, which means the caller's newest job of that name.
func (c cluster) findJob(ctx context.Context, reference string) (client.Job, error) {
	j, err := client.Decode[client.Job](c.GetJob(ctx, reference))
	if client.StatusOf(err) != http.StatusNotFound {
		return j, err
	}
	caller, err := client.Decode[client.Token](c.GetSession(ctx))
	if err != nil {
		return j, err
	}
	filter := client.ListJobsParams{Name: &reference, Owner: &caller.User, Limit: new(1)}
	page, err := client.Decode[client.JobPage](c.ListJobs(ctx, &filter))
	if err != nil {
		return j, err
	}
	if len(page.Items) == 0 {
		return j, fmt.Errorf("no job has the id %s, and none of yours has that name", reference)
	}
	return client.Decode[client.Job](c.GetJob(ctx, page.Items[0].ID))
}

// takes checks the number of a command's arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most || slices.Contains(args, "") {
			return fmt.Errorf("usage: %s", strings.TrimSuffix(command.UseLine(), " [flags]"))
		}
		return nil
	}
}

// jsonFlag defines --json.
func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

// ifGiven returns a flag's value only if the user gave it.
func ifGiven[T any](command *cobra.Command, name string, value *T) *T {
	if command.Flags().Changed(name) {
		return value
	}
	return nil
}

// stateDir returns a daemon's --dir, or else its folder in Rankyard's home.
func stateDir(given string, inHome ...string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	home, err := target.Home()
	return filepath.Join(append([]string{home}, inHome...)...), err
}

func daemonLog() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }
