package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents/guest"
	"github.com/rankyard/rankyard/internal/proctree"
)

func (a *app) keeperCommand() *cobra.Command {
	command := &cobra.Command{Use: "keeper", Short: "Run the command of an exec on its node; agents start this", Hidden: true}
	mark := command.Flags().Uint64("mark", 0, "the mark of the job's processes")
	command.RunE = func(_ *cobra.Command, args []string) error {
		_ = os.WriteFile("/proc/self/comm", []byte("rankyard"), 0) // or ps would show it as exe
		code, err := guest.Keep(proctree.Mark(*mark), args)
		if err != nil {
			a.Notify(err.Error())
		}
		return exitCode(code)
	}
	return command
}
