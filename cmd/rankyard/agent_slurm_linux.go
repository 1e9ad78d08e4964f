package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/slurm"
)

// slurmFlags returns the function that gives an agent in an allocation its name and folder.
func slurmFlags(command *cobra.Command) func(*agents.Config) error {
	flags := command.Flags()
	wanted := flags.Bool("slurm", false, "serve the Slurm allocation that it runs in; --dir then holds each node's folder (default: if there is one, and no --name)")
	drainBefore := flags.Duration("drain-before", 0, "how long before Slurm's time limit to drain (default: 5m, or a quarter of the limit)")
	return func(config *agents.Config) error {
		for _, name := range []string{slurm.JobVariable, slurm.CoresVariable, slurm.SignalsAllVariable} {
			_ = os.Unsetenv(name) // another agent's, if one of its ranks has started this one
		}
		task := slurm.Find(environ.Parse(os.Environ()))
		if !flags.Changed("slurm") {
			*wanted = task != nil && config.Name == "" // a local cluster in an allocation names its agents
		}
		switch {
		case !*wanted && flags.Changed("drain-before"):
			return errors.New("--drain-before is for an agent that srun starts, with --slurm if it has a --name")
		case !*wanted:
			return nil
		case task == nil:
			return errors.New("--slurm is for an agent that srun or sbatch starts, but SLURM_JOB_ID or SLURMD_NODENAME is not set")
		case *drainBefore < 0:
			return errors.New("--drain-before cannot be negative")
		case config.RunAs.User != "":
			return errors.New("--run-as is not for a Slurm allocation, whose jobs run as its owner")
		}
		parent, err := stateDir(config.Dir, "slurm")
		config.Slurm, config.Name = &agents.Allocation{Task: task, DrainBefore: *drainBefore}, task.Name(config.Name)
		config.Dir = filepath.Join(parent, config.Name)
		return err
	}
}
