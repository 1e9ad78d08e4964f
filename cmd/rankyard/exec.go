package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/execstream"
)

func (a *app) execCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "exec JOB [-- COMMAND [ARGS]]",
		Short: "Run a command or a shell in a rank's folder and environment",
		Long: "Run a command, or else a shell, on a rank's node, in its folder and environment, and exit with its code.\n" +
			"All that it has started ends with it, and when you or the job leave.",
		Example: "  rankyard exec train --rank 3 -- nvidia-smi",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			if len(args) > 1 {
				return errors.New("put -- before the command, as in: rankyard exec JOB -- ls -l")
			}
			return takes(1, 1)(command, args)
		},
	}
	rank := command.Flags().Int("rank", 0, "the rank within its role (default 0)")
	role := command.Flags().String("role", "", "the rank's role (default: the job's first)")
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		id, err := c.jobID(ctx, args[0])
		if err != nil {
			return err
		}
		conn, err := c.DialExec(ctx, id, client.ExecParams{Rank: rank, Role: ifGiven(command, "role", role)})
		if err != nil {
			return err
		}
		stream := execstream.New(ctx, conn)
		defer stream.Close()
		code, err := stream.Run(ctx, args[1:], os.Stdin, a.Out, a.Err)
		if err != nil {
			return err
		}
		return exitCode(code)
	})
	return command
}
