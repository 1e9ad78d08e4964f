//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func (*app) agentCommand() *cobra.Command { return onlyOnLinux("agent") }

func runnerCommand() *cobra.Command { return onlyOnLinux("runner") }

func (*app) keeperCommand() *cobra.Command { return onlyOnLinux("keeper") }

func onlyOnLinux(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return errors.New("agents run only on Linux") },
	}
}
