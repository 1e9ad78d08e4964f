package main

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) auditCommand() *cobra.Command {
	command := &cobra.Command{Use: "audit", Short: "List who did what, newest first", Args: takes(0, 0)}
	flags := command.Flags()
	user := flags.String("user", "", "only this user's")
	search := flags.String("search", "", "only entries with this `text` in their action or target, such as a job's id")
	limit := flags.Int("limit", 100, "the most to list; 0 for all")
	asJSON := jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, _ []string) error {
		entries := []client.AuditEntry{}
		err := client.EachPage(func(cursor *string) (*http.Response, error) {
			return c.ListAudit(ctx, &client.ListAuditParams{User: ifGiven(command, "user", user), Search: ifGiven(command, "search", search), Cursor: cursor})
		}, func(page []client.AuditEntry) bool {
			entries = append(entries, page...)
			return *limit <= 0 || len(entries) < *limit
		})
		if err != nil {
			return err
		}
		if *limit > 0 {
			entries = entries[:min(len(entries), *limit)]
		}
		if *asJSON {
			return a.JSON(entries)
		}
		rows := [][]string{{"AT", "USER", "TOKEN", "FROM", "ACTION", "STATUS", "TARGET"}}
		for _, e := range entries {
			status := "-"
			if e.Status != nil {
				status = strconv.Itoa(*e.Status)
			}
			rows = append(rows, []string{e.At.Local().Format(time.DateTime), e.User, e.Token, e.Address, e.Action, status, words.Printable(e.Target)})
		}
		a.Table(rows)
		return nil
	})
	return command
}
