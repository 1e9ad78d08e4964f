//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
)

// launch returns a job that takes whole nodes, and the time from its submission until a client has heard that it runs.
func (c *cluster) launch(ctx context.Context, name string, nodes int) (id string, took time.Duration, err error) {
	role := job.NewRole("train")
	role.Nodes, role.RanksPerNode = job.NodeRange{Min: nodes, Max: nodes}, job.RankCount{Exactly: ranksPerNode}
	role.Command = []string{"train.py", "--config", "configs/large.yaml"}
	spec := job.NewSpec()
	spec.Name, spec.Roles, spec.InPlace, spec.Workdir, spec.BaseEnv = name, job.Roles{role}, true, "/shared/project", map[string]string{}
	for i := range 50 { // about a login shell's
		spec.BaseEnv[fmt.Sprint("VARIABLE_", i)] = strings.Repeat("/opt/x", 8)
	}
	body, err := json.Marshal(spec)
	if err != nil {
		return "", 0, err
	}
	began := time.Now()
	submitted, err := client.Decode[client.Job](c.api.SubmitJobWithBody(ctx, &client.SubmitJobParams{}, "application/json", bytes.NewReader(body)))
	if err == nil {
		err = c.awaitEvent(ctx, submitted.ID, "job.running")
	}
	return submitted.ID, time.Since(began), err
}

// cancel returns when the jobs have ended, and the agents have dropped them.
func (c *cluster) cancel(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		if err := client.Discard(c.api.CancelJob(ctx, id)); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := c.awaitEvent(ctx, id, "job.cancelled"); err != nil {
			return err
		}
	}
	return c.awaitAgents(ctx, "to drop a job", func(a *agent) bool {
		return !slices.ContainsFunc(a.allRunners(), func(r *runner) bool { return slices.Contains(ids, r.key.Job) })
	})
}

func (c *cluster) awaitEvent(ctx context.Context, id, kind string) error {
	var last client.Event
	err := client.Stream[client.Event]{
		Open: func(ctx context.Context, lastID *int64) (*http.Response, error) {
			return c.api.FollowEvents(ctx, &client.FollowEventsParams{Job: &id, After: new(int64(0)), LastEventID: lastID})
		},
		Message: func(event client.Event) bool {
			last = event
			return event.Type != kind && event.Type != "job.failed"
		},
	}.Follow(ctx)
	if err != nil || last.Type != kind {
		return fmt.Errorf("waiting for %s, the last event was %s (%s): %w", kind, last.Type, last.Message, cmp.Or(err, errors.New("the job has ended")))
	}
	return nil
}

// checkRunning makes sure that a job is in its first attempt, with a running rank on every GPU.
func (c *cluster) checkRunning(ctx context.Context, id string) error {
	j, err := client.Decode[client.Job](c.api.GetJob(ctx, id))
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(j.Attempts[0].Ranks, func(r client.Rank) bool { return r.State != client.RankStateRunning })
	if j.State != client.JobStateRunning || len(j.Attempts) != 1 || len(running) != len(c.agents)*ranksPerNode {
		return fmt.Errorf("the job is %s after %d attempts, with %d ranks running: %s", j.State, len(j.Attempts), len(running), j.Reason)
	}
	return nil
}
