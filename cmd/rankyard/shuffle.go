package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/internal/runflags"
	"github.com/rankyard/rankyard/internal/wake"
)

const shufflePollInterval = 200 * time.Millisecond

func (a *app) shuffleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "shuffle FILE... --out DIR",
		Short: "Shuffle the records of files into new files",
		Long: "Shuffle the records of files into part-00000, part-00001 and so on, as a job. Ctrl-C cancels it.\n" +
			"A FILE is a path, a folder or a glob, on any of the job's nodes or in S3. The nodes expand a quoted glob.\n" +
			"DIR must be empty if it exists, and appears only when it is whole.",
		Example: "  rankyard shuffle data/*.jsonl.gz --out shuffled --shards 16 --suffix .jsonl\n" +
			"  rankyard shuffle 's3://corpus/raw/*.parquet' --out s3://corpus/shuffled --nnodes 4",
		Args: takes(1, math.MaxInt),
	}
	work, flags := newShuffleFlags(), command.Flags()
	flags.AddFlagSet(work.set)
	nodes := flags.Int("nnodes", 1, "how many nodes share the work; with --on, all of those by default")
	on := flags.String("on", "", "run only on these `nodes`, separated by commas")
	env := flags.StringArray("env", nil, "set a variable with `KEY=VALUE`, or pass yours on with KEY")
	name := flags.String("name", "shuffle", "the job's name")
	detach := flags.BoolP("detach", "d", false, "print the job's id and return")
	command.RunE = func(command *cobra.Command, files []string) (err error) {
		spec, role := job.NewSpec(), job.NewRole("shuffle")
		spec.Name, spec.Workdir, spec.GPUsPerRank = *name, "/", new(0)
		if role.Command, err = work.rankCommand(files); err != nil {
			return err
		}
		if spec.Env, err = runflags.WithVariables(nil, *env); err != nil {
			return fmt.Errorf("--env: %w", err)
		}
		if flags.Changed("on") {
			if spec.On, err = jobfile.SplitNames(*on); err != nil {
				return fmt.Errorf("--on: %w", err)
			}
		}
		if !flags.Changed("nnodes") {
			*nodes = max(len(spec.On), 1)
		}
		if *nodes < 1 {
			return fmt.Errorf("--nnodes: must be at least 1, not %d", *nodes)
		}
		role.Nodes = job.NodeRange{Min: *nodes, Max: *nodes}
		spec.Roles = job.Roles{role}
		if err := spec.Validate(); err != nil {
			return err
		}
		c, j, err := a.start(command.Context(), spec, asNew)
		if err != nil {
			return err
		}
		if *detach {
			fmt.Fprintln(a.Out, j.ID)
			return nil
		}
		return a.attendShuffle(command.Context(), c, j)
	}
	return command
}

// attendShuffle shows the job's progress, and then its summary or else its failure.
func (a *app) attendShuffle(interrupt context.Context, c cluster, j client.Job) error {
	a.Notify(fmt.Sprintf("job %s (%s): %s/jobs/%s", j.ID, j.Name, c.URL, j.ID))
	ctx, done := a.cancelOnInterrupt(interrupt, c, j)
	defer done()
	hide := a.showShuffleProgress(ctx, c, j.ID)
	err := a.followChanges(ctx, c, j.ID, a.outageNotice(c))
	if hide(); err != nil {
		return err
	}
	printer := a.newLogPrinter(j, false)
	err = a.followLog(ctx, c, j.ID, client.FollowLogsParams{Rank: new(0)}, func(lines []client.LogLine) {
		// An error is left to the verdict.
		printer.Print(slices.DeleteFunc(lines, func(line client.LogLine) bool { return line.Stream == client.LogLineStreamStderr }))
	})
	if err != nil {
		return err
	}
	return a.conclude(ctx, c, j.ID)
}

// showShuffleProgress keeps a bar up to date if standard error is a terminal. Hiding it waits for no poll.
func (a *app) showShuffleProgress(ctx context.Context, c cluster, id string) (hide func()) {
	if !console.IsTerminal(a.Err) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() {
		defer a.ShuffleBar(nil)
		for wake.Sleep(ctx, shufflePollInterval) {
			page, err := client.Decode[client.ShufflePage](c.ListShuffles(ctx, id, &client.ListShufflesParams{Limit: new(1)}))
			// The end of a round may be only the survey's; the end of the job is the verdict's to tell.
			if err == nil && len(page.Items) > 0 && !page.Items[0].Phase.Ended() {
				a.ShuffleBar(&page.Items[0])
			}
		}
	})
	return func() {
		cancel()
		polling.Wait()
	}
}
