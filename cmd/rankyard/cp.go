package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/fetch"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) cpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cp JOB:PATH DEST",
		Short: "Fetch a file or a folder from a job's folder",
		Long: "Fetch a file or a folder from a job's folder, while it runs or afterwards. It goes into DEST if that is a folder,\n" +
			"to standard output if that is -, and otherwise becomes DEST. A folder is merged from all of the job's nodes.",
		Example: "  rankyard cp train:out/model .\n  rankyard cp train:metrics.csv - --node box1",
		Args:    takes(2, 2),
	}
	nodes := nodesFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		reference, path, _ := strings.Cut(args[0], ":")
		if reference == "" || reference == args[0] {
			return fmt.Errorf("%s is not JOB:PATH; cp only fetches, as in: rankyard cp train:model.pt model.pt", args[0])
		}
		source, err := c.findFiles(ctx, reference, path, *nodes)
		if err != nil {
			return err
		}
		survey, err := source.Survey(ctx, true)
		if err != nil {
			return err
		}
		incomplete := a.report(survey.Failures)
		if len(survey.Listings) == 0 {
			return incomplete
		}
		plan, err := a.planCopy(ctx, source, survey.Listings)
		if err != nil {
			return err
		}
		if args[1] == "-" {
			return errors.Join(plan.Stream(ctx, a.Out), incomplete)
		}
		target, err := plan.Target(args[1])
		if err != nil {
			return err
		}
		if first := survey.Listings[0]; c.Local && isSameFile(target, filepath.Join(first.Folder, first.Path)) {
			return fmt.Errorf("%s is the job's own, so there is nothing to copy", target)
		}
		return errors.Join(a.copy(ctx, plan, target), incomplete)
	})
	return command
}

// planCopy lets the user settle it if the nodes disagree.
func (a *app) planCopy(ctx context.Context, source fetch.Source, listings []fetch.Listing) (*fetch.Plan, error) {
	plan, err := source.Plan(ctx, listings)
	conflict, conflicts := errors.AsType[*fetch.Conflict](err)
	if !conflicts {
		return plan, err
	}
	if !a.CanAsk() {
		return nil, fmt.Errorf("%w; choose with --node", conflict)
	}
	a.Notify(conflict.Error())
	for {
		node, err := a.Ask(ctx, fmt.Sprintf("Copy from which node (%s)?", strings.Join(conflict.Nodes, ", ")))
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(listings, func(l fetch.Listing) bool { return l.Node == node }); at >= 0 {
			return source.Plan(ctx, listings[at:at+1])
		}
	}
}

func (a *app) copy(ctx context.Context, plan *fetch.Plan, target string) error {
	for _, notice := range plan.LeftOut {
		a.Notify(notice)
	}
	done, err := plan.Copy(ctx, target, progressBar{a.Console}.Begin)
	if err != nil {
		return err
	}
	a.Notify(fmt.Sprintf("copied %s (%s) to %s", words.Count(done.Files, "file"), humanize.IBytes(uint64(done.Bytes)), target))
	return a.report(done.Failures)
}

func isSameFile(one, other string) bool {
	first, _ := os.Stat(one)
	second, _ := os.Stat(other)
	return os.SameFile(first, second)
}
