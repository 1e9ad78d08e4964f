package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/doctor"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/internal/runflags"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster or this machine, and say what to mend",
		Long: "Check the database, clocks, reachability, storage, Python and GPUs, and exit 1 if any has failed.\n" +
			"A cluster's nodes are examined by a short job, which takes no GPU. With no cluster, it is this machine.",
		Args: takes(0, 0),
	}
	flags, asJSON := command.Flags(), jsonFlag(command)
	python := flags.String("python", "", "the `interpreter` that jobs will name (default: yours, as for run)")
	env := flags.StringArray("env", nil, "a variable that jobs will be given, as `KEY=VALUE` or KEY")
	on := flags.String("on", "", "examine only these `nodes`, separated by commas")
	databaseURL := flags.String("database-url", "", "also try the Postgres at this `URL` directly, as a server would")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		spec := job.NewSpec()
		if spec.Env, err = runflags.WithVariables(nil, *env); err != nil {
			return fmt.Errorf("--env: %w", err)
		}
		if flags.Changed("on") {
			if spec.On, err = jobfile.SplitNames(*on); err != nil {
				return fmt.Errorf("--on: %w", err)
			}
		}
		c, err := a.connect()
		ctx, options := command.Context(), doctor.Options{Python: *python, DatabaseURL: *databaseURL}
		var report doctor.Report
		switch {
		case errors.Is(err, errLocalClusterDown) && spec.On == nil:
			a.Notify("no cluster is running, so this asks whether this machine can run one")
			report = doctor.Machine(ctx, c.home, options)
		case err != nil:
			return err
		default:
			asRun := job.Spec{Python: *python}
			runflags.AddSubmitter(&asRun, "/", c.Local)
			options.Python, spec.BaseEnv = asRun.Python, asRun.BaseEnv
			report = doctor.Cluster{Options: options, API: c.Client, Target: c.Target, Template: spec, Notify: a.Notify}.Examine(ctx)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !*asJSON {
			report.Print(a.Out)
		} else if err := a.JSON(report); err != nil {
			return err
		}
		if !report.Healthy {
			return errReported
		}
		return nil
	}
	return command
}

func (a *app) doctorRankCommand() *cobra.Command {
	command := &cobra.Command{Use: doctor.RankCommand, Short: "Examine one node for rankyard doctor", Hidden: true, Args: takes(0, 0)}
	python := command.Flags().String("python", "", "the interpreter to look at")
	storage := command.Flags().String("storage", "", "the cluster's storage")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return doctor.AsRank(command.Context(), a.Out, *python, *storage)
	}
	return command
}
