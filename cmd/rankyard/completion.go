package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

const (
	completionPatience = 3 * time.Second // the shell is frozen meanwhile
	completedJobs      = 50
)

// lister asks the cluster for the words that may begin as typed.
type lister func(ctx context.Context, c cluster, typed string) ([]cobra.Completion, error)

// addCompletion teaches a command and those below it to complete what their usage lines name.
func (a *app) addCompletion(command *cobra.Command) {
	for _, below := range command.Commands() {
		a.addCompletion(below)
	}
	if command.ValidArgsFunction == nil && command.ValidArgs == nil && !command.HasSubCommands() {
		command.ValidArgsFunction = a.completeArgument
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if placeholder, _ := pflag.UnquoteUsage(flag); placeholder == "nodes" {
			_ = command.RegisterFlagCompletionFunc(flag.Name, a.completeNodeList) // or else it has its own
		}
	})
}

func (a *app) completeArgument(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const noFiles, noSpace = cobra.ShellCompDirectiveNoFileComp, cobra.ShellCompDirectiveNoSpace
	placeholders := strings.Fields(command.Use)[1:]
	if len(placeholders) == 0 {
		return nil, noFiles
	}
	if len(args) < len(placeholders) {
		switch placeholder := strings.Trim(placeholders[len(args)], "[]()"); {
		case placeholder == "JOB":
			return a.offer(command, typed, jobWords(""), ""), noFiles | cobra.ShellCompDirectiveKeepOrder
		case placeholder == "JOB:PATH":
			return a.offer(command, typed, jobWords(":"), ""), noFiles | noSpace
		case placeholder == "CHECKPOINT":
			return a.offer(command, typed, jobWords("@"), ""), noFiles | noSpace
		case placeholder == "NODE":
			return a.offer(command, typed, nodeWords, ""), noFiles
		case command.CommandPath() == "rankyard tokens revoke":
			return a.offer(command, typed, tokenWords, ""), noFiles
		}
	}
	if placeholders[0] == "JOB" && !strings.Contains(command.Use, "ARGS") {
		return nil, noFiles // what follows is on the cluster
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// completeNodeList completes the last of several names with commas between them.
func (a *app) completeNodeList(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	last := strings.LastIndex(typed, ",") + 1
	return a.offer(command, typed[last:], nodeWords, typed[:last]), cobra.ShellCompDirectiveNoFileComp
}

// offer is silent about errors, which would land in the middle of the line being typed.
func (a *app) offer(command *cobra.Command, typed string, list lister, before string) (offers []cobra.Completion) {
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	c, err := a.connect()
	if err != nil {
		return nil
	}
	all, _ := list(ctx, c, typed)
	for _, word := range all {
		if strings.HasPrefix(word, typed) {
			offers = append(offers, before+word)
		}
	}
	return offers
}

// jobWords lists the names of the caller's newest jobs, which is what a name can mean, and the ids of everyone's.
func jobWords(suffix string) lister {
	return func(ctx context.Context, c cluster, typed string) (all []cobra.Completion, err error) {
		caller, err := client.Decode[client.Token](c.GetSession(ctx))
		if err != nil {
			return nil, err
		}
		filter := client.ListJobsParams{Limit: new(completedJobs)}
		if typed != "" {
			filter.Search = &typed
		}
		anyones, err := client.Decode[client.JobPage](c.ListJobs(ctx, &filter))
		if err != nil {
			return nil, err
		}
		filter.Owner = &caller.User
		own, err := client.Decode[client.JobPage](c.ListJobs(ctx, &filter))
		for i, j := range own.Items {
			if !slices.ContainsFunc(own.Items[:i], func(newer client.JobSummary) bool { return newer.Name == j.Name }) {
				all = append(all, described(j.Name+suffix, string(j.State)))
			}
		}
		for _, j := range anyones.Items {
			all = append(all, described(j.ID+suffix, j.Name+", "+string(j.State)))
		}
		return all, err
	}
}

func nodeWords(ctx context.Context, c cluster, _ string) (all []cobra.Completion, err error) {
	nodes, err := c.AllNodes(ctx)
	for _, n := range nodes {
		all = append(all, described(n.Name, string(n.State)))
	}
	return all, err
}

func tokenWords(ctx context.Context, c cluster, _ string) (all []cobra.Completion, err error) {
	tokens, err := client.All[client.Token](func(cursor *string) (*http.Response, error) {
		return c.ListTokens(ctx, &client.ListTokensParams{Cursor: cursor})
	})
	for _, token := range tokens {
		all = append(all, described(token.Name, string(token.Role)))
	}
	return all, err
}

func described(word, description string) cobra.Completion {
	return cobra.CompletionWithDesc(word, words.Printable(description))
}
