package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/internal/target"
)

func (a *app) addNodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add",
		Short: "Print the command that makes a machine a node",
		Long:  "Make a join token, and print a command to paste on any number of machines. It fetches this program from the server, and starts an agent.",
		Args:  takes(0, 0),
	}
	servers := command.Flags().String("server", "", "the `URLs` at which nodes reach the server, with commas between (default: as you do)")
	lifetime := expiresFlag(command, days.Day)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, _ []string) error {
		request := client.TokenRequest{Name: "join-" + strings.ToLower(rand.Text()[:6]), Role: new(client.TokenRoleJoin), LifetimeSeconds: lifetime()}
		if *servers != "" {
			urls, err := target.CleanURLs(*servers, false)
			if err != nil {
				return fmt.Errorf("--server: %w", err)
			}
			request.Servers = &urls
		} else if len(c.URLs) > 1 {
			request.Servers = &c.URLs
		}
		token, err := client.Decode[client.NewToken](c.CreateToken(ctx, request))
		if err != nil {
			return err
		}
		if c.Local {
			a.Notify("the local cluster can be reached only from this machine; for others, run: rankyard server --listen 0.0.0.0:7420")
		}
		a.Notify(fmt.Sprintf("paste this on each machine; its token is %s, and expires: %s", token.Name, expiry(token.ExpiresAt)))
		fmt.Fprintln(a.Out, *token.JoinCommand)
		return nil
	})
	return command
}

func (a *app) removeNodeCommand() *cobra.Command {
	command := &cobra.Command{Use: "remove NODE", Short: "End a node's credential, and free its name; its files stay", Args: takes(1, 1)}
	force := command.Flags().Bool("force", false, "even if it has jobs, which go on as if it were lost")
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		n, _ := client.Decode[client.Node](c.GetNode(ctx, args[0])) // it may have joined, and never connected
		if err := client.Discard(c.RemoveNode(ctx, args[0], &client.RemoveNodeParams{Force: force})); err != nil {
			return err
		}
		a.warnOfOnlyCopies(n)
		a.Notify(args[0] + " has been removed")
		return nil
	})
	return command
}
