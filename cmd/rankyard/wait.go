package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) waitCommand() *cobra.Command {
	command := &cobra.Command{Use: "wait JOB | --label KEY=VALUE", Short: "Wait for jobs to end, and exit 0 only if all succeeded or were stopped on request"}
	return a.jobOrLabels(command, func(ctx context.Context, c cluster, reference string) error {
		j, err := c.findJob(ctx, reference)
		if err != nil {
			return err
		}
		return a.wait(ctx, c, j)
	}, a.waitForAll)
}

// waitForAll lets a job that resumes another speak for both.
func (a *app) waitForAll(ctx context.Context, c cluster, jobs []client.JobSummary) error {
	resumed := map[string]bool{}
	for _, j := range jobs {
		if j.ResumedFrom != nil {
			resumed[*j.ResumedFrom] = true
		}
	}
	jobs = slices.DeleteFunc(jobs, func(j client.JobSummary) bool { return resumed[j.ID] })
	a.Notify("waiting for " + words.Count(len(jobs), "job"))
	var unsuccessful []string
	for _, j := range slices.Backward(jobs) {
		if err := a.wait(ctx, c, client.Job{ID: j.ID, State: j.State}); errors.Is(err, errReported) {
			unsuccessful = append(unsuccessful, j.ID)
		} else if err != nil {
			return err
		}
	}
	if unsuccessful != nil {
		return fmt.Errorf("%d of %d did not succeed: %s", len(unsuccessful), len(jobs), words.List(unsuccessful))
	}
	return nil
}

func (a *app) wait(ctx context.Context, c cluster, j client.Job) error {
	if !j.State.Ended() {
		if err := a.followChanges(ctx, c, j.ID, a.outageNotice(c)); err != nil {
			return err
		}
	}
	return a.conclude(ctx, c, j.ID)
}

// followChanges says why a job waits or restarts, and returns when it has ended.
func (a *app) followChanges(ctx context.Context, c cluster, id string, interrupted func(error) error) error {
	var failure string // told only if the job goes on; otherwise the verdict tells it
	slowEnd := time.AfterFunc(math.MaxInt64, func() { a.Notify("the job's processes have ended; the rest of its saves and its log are being stored") })
	defer slowEnd.Stop()
	return client.Stream[client.Event]{
		Open: func(ctx context.Context, lastID *int64) (*http.Response, error) {
			return c.FollowEvents(ctx, &client.FollowEventsParams{Job: &id, After: new(int64(0)), LastEventID: lastID})
		},
		Message: func(event client.Event) bool {
			switch event.Type {
			case "attempt.ended":
				failure = event.Message
				slowEnd.Reset(3 * time.Second)
			case "job.queued", "attempt.preparing":
				slowEnd.Stop()
				if failure != "" {
					a.Notify(failure)
				}
				if event.Type == "job.queued" {
					a.Notify("queued: " + event.Message)
				} else if !strings.HasPrefix(event.Message, "attempt 0 ") {
					a.Notify(event.Message)
				}
				failure = ""
			case "job.running": // only a pause before a restart has a message
				if event.Message != "" {
					slowEnd.Stop()
					a.Notify(strings.TrimPrefix(failure+"; "+event.Message, "; "))
					failure = ""
				}
			case "job.stalled":
				a.Notify(fmt.Sprintf("stalled: %s; see: rankyard stacks %s", event.Message, id))
			case "job.interrupting", "job.straggling", "job.moving":
				a.Notify(event.Message)
			case "job.succeeded", "job.stopped", "job.failed", "job.cancelled":
				return false
			}
			return true
		},
		Interrupted: interrupted,
	}.Follow(ctx)
}

// outageNotice returns a stream's Interrupted, which gives up only on a local cluster that was stopped.
func (a *app) outageNotice(c cluster) func(error) error {
	var last time.Time
	return func(cause error) error {
		if state, err := localcluster.Read(c.home); c.Local && err == nil && !state.Up {
			return errLocalClusterDown
		}
		if time.Since(last) > 15*time.Second { // a new outage, not the next try
			a.Notify(cause.Error() + "; the job is not affected, and this keeps trying")
		}
		last = time.Now()
		return nil
	}
}

// conclude reports how an ended job ended, in words and in the exit code.
func (a *app) conclude(ctx context.Context, c cluster, id string) error {
	j, err := persist(ctx, time.Minute, func() (client.Job, error) { return client.Decode[client.Job](c.GetJob(ctx, id)) })
	if err != nil {
		return err
	}
	a.Verdict(j)
	if j.State != client.JobStateSucceeded && j.State != client.JobStateStopped {
		return errReported
	}
	return nil
}
