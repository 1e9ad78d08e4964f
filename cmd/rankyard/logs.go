package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) logsCommand() *cobra.Command {
	command := &cobra.Command{Use: "logs JOB", Short: "Print a job's log", Args: takes(1, 1)}
	flags := command.Flags()
	rank := flags.Int("rank", 0, "only this rank's lines")
	role := flags.String("role", "", "only this role's lines")
	attempt := flags.Int("attempt", 0, "only this attempt's lines")
	tail := flags.IntP("tail", "n", 0, "start this many lines before the end")
	follow := flags.BoolP("follow", "f", false, "go on until the job ends")
	asJSON := flags.Bool("json", false, "print each line as a JSON object")
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		filter := client.FollowLogsParams{
			Rank: ifGiven(command, "rank", rank), Role: ifGiven(command, "role", role),
			Attempt: ifGiven(command, "attempt", attempt), Tail: ifGiven(command, "tail", tail),
		}
		if err := checkLogFilter(j, filter); err != nil {
			return err
		}
		for _, removal := range j.Removals {
			// The log says so itself, but in one rank's line.
			if removal.Kind == client.RemovalKindLogs && (filter.Rank != nil || filter.Role != nil || filter.Attempt != nil) {
				a.Notify(removal.Note)
			}
		}
		oneRank := filter.Rank != nil && (filter.Role != nil || len(j.Spec.Roles) == 1)
		printer := a.newLogPrinter(j, hasSeveralRanks(j) && !oneRank)
		printer.Live, printer.Merge = *follow, true
		defer printer.Close()
		show := printer.Print
		if *asJSON {
			show = a.printAsJSONLines
		}
		if *follow {
			return a.followLog(ctx, c, j.ID, filter, show)
		}
		return client.EachPage(func(cursor *string) (*http.Response, error) {
			return c.ListLogs(ctx, j.ID, &client.ListLogsParams{
				Rank: filter.Rank, Role: filter.Role, Attempt: filter.Attempt, Tail: filter.Tail, Cursor: cursor, Limit: new(client.MaxPage),
			})
		}, func(lines []client.LogLine) bool {
			show(lines)
			return true
		})
	})
	return command
}

// checkLogFilter tells a filter that can match nothing from a log that is empty.
func checkLogFilter(j client.Job, filter client.FollowLogsParams) error {
	if filter.Role != nil && j.Spec.Roles.Named(*filter.Role).Name == "" {
		return fmt.Errorf("job %s has no role %s", j.ID, *filter.Role)
	}
	if filter.Attempt != nil && j.State.Ended() && *filter.Attempt >= len(j.Attempts) {
		return fmt.Errorf("job %s had %s, numbered from 0", j.ID, words.Count(len(j.Attempts), "attempt"))
	}
	if filter.Rank != nil && len(j.Attempts) > 0 && !slices.ContainsFunc(j.Attempts, func(attempt client.Attempt) bool {
		return slices.ContainsFunc(attempt.Ranks, func(r client.Rank) bool { return r.Rank == *filter.Rank })
	}) {
		return fmt.Errorf("job %s has no rank %d", j.ID, *filter.Rank)
	}
	return nil
}

func (a *app) printAsJSONLines(lines []client.LogLine) {
	encoder := json.NewEncoder(a.Out)
	for _, line := range lines {
		_ = encoder.Encode(line) // a closed pipe ends the process by SIGPIPE
	}
}

func (a *app) newLogPrinter(j client.Job, prefixed bool) *console.LogPrinter {
	printer := &console.LogPrinter{Console: a.Console, Live: true, Prefix: func(client.LogLine) string { return "" }}
	if prefixed {
		printer.Prefix = console.RankPrefix(j)
	}
	return printer
}

func hasSeveralRanks(j client.Job) bool {
	first := j.Spec.Roles[0]
	return len(j.Spec.Roles) > 1 || first.Nodes.Max > 1 || first.RanksPerNode.Exactly != 1
}

// followLog returns when the job has ended and all its lines have been shown.
func (a *app) followLog(ctx context.Context, c cluster, id string, filter client.FollowLogsParams, show func([]client.LogLine)) error {
	return client.Stream[[]client.LogLine]{
		Open: func(ctx context.Context, lastID *int64) (*http.Response, error) {
			filter.LastEventID = lastID
			return c.FollowLogs(ctx, id, &filter)
		},
		Message: func(lines []client.LogLine) bool {
			show(lines)
			return true
		},
		Interrupted: a.outageNotice(c),
	}.Follow(ctx)
}
