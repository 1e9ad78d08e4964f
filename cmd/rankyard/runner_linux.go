package main

import (
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/runner"
)

func runnerCommand() *cobra.Command {
	command := &cobra.Command{Use: "runner", Short: "Serve one job on one node; agents start this", Hidden: true, Args: takes(0, 0)}
	dir := command.Flags().String("dir", "", "the node's folder")
	jobID := command.Flags().String("job", "", "the job's id")
	solo := command.Flags().Bool("solo", false, "serve one rank outside any job, until standard input ends")
	command.RunE = func(*cobra.Command, []string) error {
		if *solo {
			return runner.Solo(os.Stdin, os.Stdout)
		}
		_ = os.WriteFile("/proc/self/comm", []byte("rankyard"), 0) // or ps would show it as exe
		inherited := os.NewFile(3, "socket")
		listener, _ := net.FileListener(inherited)
		agents, ok := listener.(*net.UnixListener)
		if !ok {
			return errors.New("only an agent can start a runner")
		}
		// The listener is a copy that ranks do not inherit.
		if err := inherited.Close(); err != nil {
			return err
		}
		return runner.Run(nodedir.Node(*dir), *jobID, agents, daemonLog())
	}
	return command
}
