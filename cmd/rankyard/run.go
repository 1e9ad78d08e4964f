package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/runflags"
	"github.com/rankyard/rankyard/internal/ship"
	"github.com/rankyard/rankyard/internal/wake"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] SCRIPT [ARGS]",
		Short: "Submit a job and follow it to its end",
		Long: "Submit a job, stream its log, and exit 0 only if it succeeded or was stopped on request. Ctrl-C cancels it.\n" +
			"It takes all of torchrun's flags. With no cluster configured, it starts the local one.",
		Example: "  rankyard run --nnodes 2 --nproc-per-node 8 train.py --lr 3e-4\n  rankyard run -f job.yaml",
	}
	follow := a.followFlags(command)
	flags := runflags.Register(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		spec, notices, err := flags.Spec(args)
		if err != nil {
			return err
		}
		a.notifyAll(notices)
		c, j, err := a.start(command.Context(), spec, asNew)
		if err != nil {
			return err
		}
		return follow(c, j, flags)
	}
	return command
}

// followFlags defines how a new job is followed, and returns what does so.
func (a *app) followFlags(command *cobra.Command) func(cluster, client.Job, *runflags.Flags) error {
	detach := command.Flags().BoolP("detach", "d", false, "print the job's id and return")
	prefix := command.Flags().Bool("prefix", false, "put the rank before each line (default: on a terminal, for several ranks)")
	return func(c cluster, j client.Job, flags *runflags.Flags) error {
		if *detach {
			fmt.Fprintln(a.Out, j.ID)
			return nil
		}
		if !command.Flags().Changed("prefix") {
			*prefix = flags.Tees() || console.IsTerminal(a.Out) && hasSeveralRanks(j)
		}
		a.Notify(fmt.Sprintf("job %s (%s): %s/jobs/%s", j.ID, j.Name, c.URL, j.ID))
		return a.attend(command.Context(), c, j, a.newLogPrinter(j, *prefix), flags.LocalRanks())
	}
}

// submitter is a way to make a job.
type submitter struct {
	complete func(spec *job.Spec, folder string, local bool) (notices []string)
	request  func(ctx context.Context, c cluster, spec []byte, idempotencyKey *string) (*http.Response, error)
}

var asNew = submitter{runflags.AddSubmitter, func(ctx context.Context, c cluster, spec []byte, key *string) (*http.Response, error) {
	return c.SubmitJob(ctx, &client.SubmitJobParams{IdempotencyKey: key}, spec)
}}

func (a *app) notifyAll(notices []string) {
	for _, notice := range notices {
		a.Notify(notice)
	}
}

// start submits the job, after making room for it if the cluster is the local one.
func (a *app) start(ctx context.Context, spec job.Spec, how submitter) (c cluster, j client.Job, err error) {
	if c, err = a.connect(); err != nil && !errors.Is(err, errLocalClusterDown) {
		return c, j, err
	}
	folder, err := workingFolder()
	if err != nil {
		return c, j, err
	}
	a.notifyAll(how.complete(&spec, folder, c.Local))
	if !c.Local {
		j, err = a.submit(ctx, c, spec, folder, how)
		return c, j, err
	}
	err = withLocalCluster(ctx, func(local *localcluster.Cluster) (err error) {
		if err := local.MakeRoom(ctx, spec, a.Notify); err != nil {
			return err
		}
		if c, err = a.connect(); err != nil {
			return err
		}
		if j, err = a.submit(ctx, c, spec, folder, how); err == nil && local.Growable {
			awaitScheduler(ctx, c, j.ID) // or the next run would count this job's slots as free
		}
		return err
	})
	return c, j, err
}

// workingFolder has no links in it, whatever $PWD says.
func workingFolder() (string, error) {
	folder, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(folder)
}

func (a *app) submit(ctx context.Context, c cluster, spec job.Spec, folder string, how submitter) (client.Job, error) {
	if spec.Ship && spec.Bundle == "" {
		if err := ship.Folder(ctx, c.Client, a.Console, &spec, folder, c.home); err != nil {
			return client.Job{}, err
		}
	}
	body, err := json.Marshal(spec)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return client.Job{}, err
	}
	// Ctrl-C must not cut this short, or a job could run that nobody knows the id of.
	ctx, key := context.WithoutCancel(ctx), rand.Text()
	return persist(ctx, 10*time.Second, func() (client.Job, error) {
		return client.Decode[client.Job](how.request(ctx, c, body, &key))
	})
}

// persist repeats a request through a restart of the server or its database.
func persist[T any](ctx context.Context, longest time.Duration, request func() (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		answer, err := request()
		if err != nil && !client.Temporary(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(longest))
}

func awaitScheduler(ctx context.Context, c cluster, id string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for wake.Sleep(ctx, 10*time.Millisecond) {
		if j, err := client.Decode[client.Job](c.GetJob(ctx, id)); err != nil || j.Reason != "" || len(j.Attempts) > 0 {
			return
		}
	}
}

// attend shows the job to its end. Ctrl-C cancels the job, not the showing.
func (a *app) attend(interrupt context.Context, c cluster, j client.Job, printer *console.LogPrinter, localRanks []int) error {
	ctx, done := a.cancelOnInterrupt(interrupt, c, j)
	defer done()
	group, watching := errgroup.WithContext(ctx)
	group.Go(func() error { return a.followChanges(watching, c, j.ID, nil) })
	group.Go(func() error {
		defer printer.Close()
		return a.followLog(watching, c, j.ID, client.FollowLogsParams{}, func(lines []client.LogLine) {
			if len(localRanks) > 0 {
				lines = slices.DeleteFunc(lines, func(line client.LogLine) bool {
					return !slices.Contains(localRanks, localRankOf(watching, c, &j, line))
				})
			}
			printer.Print(lines)
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return a.conclude(ctx, c, j.ID)
}

// cancelOnInterrupt has Ctrl-C cancel the job, and returns a context that outlasts it, until done.
func (a *app) cancelOnInterrupt(interrupt context.Context, c cluster, j client.Job) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupt))
	stop := context.AfterFunc(interrupt, func() {
		a.Notify(fmt.Sprintf("cancelling job %s; its processes have %s to exit, and Ctrl-C again stops watching", j.ID, j.Spec.Grace))
		_, err := persist(ctx, 0, func() (client.Job, error) { return client.Decode[client.Job](c.CancelJob(ctx, j.ID)) })
		if err != nil && ctx.Err() == nil {
			a.Notify("the job could not be cancelled: " + err.Error())
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// localRankOf fetches the job again when a line is of an attempt that it does not have yet.
func localRankOf(ctx context.Context, c cluster, j *client.Job, line client.LogLine) int {
	if line.Attempt >= len(j.Attempts) {
		fresh, err := persist(ctx, 0, func() (client.Job, error) { return client.Decode[client.Job](c.GetJob(ctx, j.ID)) })
		if err != nil {
			return 0
		}
		j.Attempts = fresh.Attempts
	}
	ranks := j.Attempts[line.Attempt].Ranks
	return ranks[slices.IndexFunc(ranks, func(r client.Rank) bool { return r.Role == line.Role })+line.Rank].LocalRank
}
