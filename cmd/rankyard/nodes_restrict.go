package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) cordonCommand() *cobra.Command {
	command := &cobra.Command{Use: "cordon NODE", Short: "Start nothing more on a node; what runs there goes on", Args: takes(1, 1)}
	reason := reasonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		return a.confirmNode("is cordoned")(c.CordonNode(ctx, args[0], &client.CordonNodeParams{Reason: reason}))
	})
	return command
}

func (a *app) uncordonCommand() *cobra.Command {
	return &cobra.Command{
		Use: "uncordon NODE", Short: "Let a cordoned, drained or quarantined node take jobs again", Args: takes(1, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			return a.confirmNode("takes jobs again")(c.UncordonNode(ctx, args[0]))
		}),
	}
}

func (a *app) drainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain NODE",
		Short: "Cordon a node, have restartable jobs save and move, and wait until it is empty",
		Args:  takes(1, 1),
	}
	reason, noWait := reasonFlag(command), command.Flags().Bool("no-wait", false, "return at once")
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		err := a.confirmNode("is draining")(c.DrainNode(ctx, args[0], &client.DrainNodeParams{Reason: reason}))
		if err != nil || *noWait {
			return err
		}
		return a.awaitEmpty(ctx, c, args[0])
	})
	return command
}

func reasonFlag(command *cobra.Command) *string {
	return command.Flags().String("reason", "", "why, for whoever lists the nodes")
}

func (a *app) confirmNode(outcome string) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		n, err := client.Decode[client.Node](response, err)
		if err == nil {
			a.Notify(n.Name + " " + outcome)
		}
		return err
	}
}

func (a *app) awaitEmpty(ctx context.Context, c cluster, name string) error {
	told, askedToSave := map[string]bool{}, map[string]bool{}
	for {
		n, err := persist(ctx, time.Minute, func() (client.Node, error) { return client.Decode[client.Node](c.GetNode(ctx, name)) })
		if err != nil {
			return err
		}
		if n.Restriction == nil || n.Restriction.Kind != client.RestrictionKindDraining {
			return fmt.Errorf("someone has called off the drain of %s", name)
		}
		if n.State == client.NodeStateLost || len(n.Jobs) == 0 && !a.awaitsSaves(ctx, c, n, askedToSave) {
			a.warnOfOnlyCopies(n)
			a.Notify(fmt.Sprintf("%s has no jobs left; to use it again: rankyard nodes uncordon %s", name, name))
			return nil
		}
		for _, id := range n.Jobs {
			if told[id] {
				continue
			}
			if j, err := client.Decode[client.Job](c.GetJob(ctx, id)); err == nil && !j.Restartable {
				a.Notify(fmt.Sprintf("waiting for job %s to end, since it is not restartable", id))
			}
			told[id] = true
		}
		if !wake.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (a *app) warnOfOnlyCopies(n client.Node) {
	if len(n.OnlyCopies) > 0 {
		a.Notify(fmt.Sprintf("WARNING: %s has the only copy of the newest checkpoint of: %s. They can resume only while its agent runs", n.Name, words.List(n.OnlyCopies)))
	}
}

// awaitsSaves reports whether a job that has moved still depends on the node's disk, and has each such job save where it is now.
func (a *app) awaitsSaves(ctx context.Context, c cluster, n client.Node, asked map[string]bool) (awaits bool) {
	for _, id := range n.OnlyCopies {
		j, err := client.Decode[client.Job](c.GetJob(ctx, id))
		if err != nil || j.State != client.JobStateRunning {
			continue
		}
		awaits = true
		attempt := fmt.Sprint(id, "/", len(j.Attempts))
		if asked[attempt] {
			continue
		}
		if _, err := client.Decode[client.Job](c.SaveJob(ctx, id)); err == nil {
			asked[attempt] = true
			a.Notify(fmt.Sprintf("waiting for job %s to save elsewhere, since its newest checkpoint is only on %s", id, n.Name))
		}
	}
	return awaits
}
