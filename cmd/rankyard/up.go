package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) upCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster on this machine, in the background",
		Long: "Start a private Postgres, a server and agents, and return when they are ready.\n" +
			"Run again, it starts only what has died. A flag that is left out keeps its last value.",
		Args: takes(0, 0),
	}
	flags := command.Flags()
	agents := flags.Int("agents", 1, "the number of agents")
	slots := flags.Int("slots", 0, "each agent's slots (default: its GPUs, or else the cores)")
	port := flags.Int("port", localcluster.DefaultPort, "the server's port; 0 picks a free one")
	nodeTimeout := nodeTimeoutFlag(command)
	encrypt := encryptFlag(command)
	webhookSettings := webhookFlags(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(
			checkRange("agents", *agents, 1, localcluster.MaxAgents), checkRange("slots", *slots, 0, maxSlots),
			checkRange("port", *port, 0, math.MaxUint16), checkNodeTimeout(*nodeTimeout))
		if err != nil {
			return err
		}
		if !flags.Changed("port") {
			*port = localcluster.AnyPort
		}
		return withLocalCluster(command.Context(), func(local *localcluster.Cluster) error {
			if local.Webhook, err = webhookSettings(local.Webhook); err != nil {
				return err
			}
			local.Growable = local.Growable && local.Up && !flags.Changed("agents") && !flags.Changed("slots")
			local.Agents = *cmp.Or(ifGiven(command, "agents", agents), &local.Agents)
			local.Slots = *cmp.Or(ifGiven(command, "slots", slots), &local.Slots)
			local.NodeTimeout = *cmp.Or(ifGiven(command, "node-timeout", nodeTimeout), &local.NodeTimeout)
			local.Encrypt = *cmp.Or(ifGiven(command, "encrypt-runners", encrypt), &local.Encrypt)
			if err := local.Start(command.Context(), *port); err != nil {
				return err
			}
			return a.announce(local, *asJSON)
		})
	}
	return command
}

func (a *app) announce(local *localcluster.Cluster, asJSON bool) error {
	if c, err := a.connect(); err == nil && !c.Local {
		a.Notify("commands still go to " + c.URL + "; pass --local to use this cluster")
	}
	summary, err := local.Summary()
	if err != nil {
		return err
	}
	if asJSON {
		return a.JSON(summary)
	}
	fmt.Fprintf(a.Out, "The local cluster is ready at %s, with %s.\n", summary.URL, words.Count(local.Agents, "agent"))
	return nil
}

const maxSlots = 1 << 16

func checkRange(flag string, value, least, most int) error {
	if value < least || value > most {
		return fmt.Errorf("--%s must be from %d to %d, not %d", flag, least, most, value)
	}
	return nil
}
