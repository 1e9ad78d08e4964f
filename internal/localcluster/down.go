package localcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/internal/words"
)

// Stop cancels the cluster's jobs, and ends all its processes. Its data stays.
func (c *Cluster) Stop(ctx context.Context, notify func(string)) error {
	if c.Up {
		if err := c.cancelJobs(ctx, notify); err != nil && ctx.Err() == nil {
			notify(fmt.Sprintf("the jobs could not be cancelled in good order, and will be killed: %v", err))
		}
	}
	// Ctrl-C cuts the grace period short, and no more.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	c.Up = false
	failures := []error{c.save()}
	for _, agent := range c.everyAgent() {
		failures = append(failures, agent.stop(ctx), killRunners(ctx, agent.dir()))
	}
	failures = append(failures, c.server().stop(ctx))
	postgres, err := c.serverDir().Postgres()
	if err == nil {
		err = postgres.Stop(ctx)
	}
	return errors.Join(append(failures, err)...)
}

// cancelJobs first starts whatever has died, so that every job gets its grace period
// and its last lines are stored.
func (c *Cluster) cancelJobs(ctx context.Context, notify func(string)) error {
	if !c.Whole() {
		if err := c.Start(ctx, AnyPort); err != nil {
			return err
		}
	}
	api, err := c.api()
	if err != nil {
		return err
	}
	var cancelled []string
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && ctx.Err() == nil; wake.Sleep(ctx, 5*pollInterval) {
		active, err := api.ActiveJobs(ctx, client.ListJobsParams{})
		if client.Temporary(err) {
			continue
		}
		if len(active) == 0 {
			return err
		}
		if cancelled == nil {
			notify("cancelling " + words.Count(len(active), "job"))
		}
		for _, summary := range active {
			if slices.Contains(cancelled, summary.ID) {
				continue
			}
			if j, err := client.Decode[client.Job](api.CancelJob(ctx, summary.ID)); err == nil {
				cancelled = append(cancelled, j.ID)
				deadline = slices.MaxFunc([]time.Time{deadline, time.Now().Add(time.Duration(j.Spec.Grace) + time.Minute)}, time.Time.Compare)
			}
		}
	}
	return errors.New("they did not end in time")
}
