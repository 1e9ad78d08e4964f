// Package worker is the server's background loop. It runs on the one replica that
// is the leader, and only carries out what its subpackages decide.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/worker/lifecycle"
	"github.com/rankyard/rankyard/worker/schedule"
)

// Covers a lost notice, and is how often nodes' silence is measured.
const pollInterval = 500 * time.Millisecond

// How often to look for what a replica that died has left behind.
const sweepInterval = time.Minute

// Worker moves jobs along.
type Worker struct {
	Store       *store.Store
	NodeTimeout time.Duration
	Log         *slog.Logger
}

// Run stands for election, and works while it is the leader, until ctx ends.
func (w Worker) Run(ctx context.Context) {
	failing := false
	for ctx.Err() == nil {
		err := w.Store.Lead(ctx, func(leader *store.Leader) error {
			w.Log.Info("this server is the leader")
			failing = false
			return w.lead(ctx, leader)
		})
		if ctx.Err() == nil && !failing {
			w.Log.Warn("jobs are not being scheduled; trying again", "error", err)
		}
		failing = true
		wake.Sleep(ctx, pollInterval)
	}
}

func (w Worker) lead(ctx context.Context, leader *store.Leader) error {
	changed, unsubscribe := w.Store.Subscribe(store.TopicWorker)
	defer unsubscribe()
	var watch lifecycle.Watch
	var swept time.Time
	for {
		if time.Since(swept) > sweepInterval {
			if err := leader.DropExpiredQuestions(ctx); err != nil {
				return err
			}
			swept = time.Now()
		}
		// A conflict means that someone else changed the job, and then sent a notice.
		if err := w.pass(ctx, leader, &watch); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
		if !changed.Wait(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

func (w Worker) pass(ctx context.Context, leader *store.Leader, watch *lifecycle.Watch) error {
	cluster, err := leader.Cluster(ctx)
	if err != nil {
		return err
	}
	changed, err := w.advance(ctx, leader, cluster, watch)
	if changed && err == nil {
		cluster, err = leader.Cluster(ctx) // slots may have been freed, or nodes lost
	}
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(cluster.Jobs, func(j job.Job) bool { return !lifecycle.WantsAttempt(j) })
	for _, decision := range schedule.Plan(waiting, cluster.Nodes) {
		if err := carryOut(ctx, leader, decision); err != nil {
			return err
		}
	}
	return nil
}

// advance gives up silent nodes, and takes each job as far as it can go.
func (w Worker) advance(ctx context.Context, leader *store.Leader, cluster store.Cluster, watch *lifecycle.Watch) (changed bool, err error) {
	for _, n := range watch.Lost(cluster.Nodes, cluster.Now, w.NodeTimeout) {
		w.Log.Warn("node is lost", "node", n.Name)
		if err := leader.LoseNode(ctx, n, w.NodeTimeout); err != nil {
			return false, err
		}
		changed = true
	}
	for _, j := range cluster.Jobs {
		for next, steps := lifecycle.Next(j); steps; next, steps = lifecycle.Next(j) {
			if j, err = leader.Advance(ctx, j, next); err != nil {
				return false, err
			}
			changed = true
		}
	}
	return changed, nil
}

func carryOut(ctx context.Context, leader *store.Leader, decision schedule.Decision) error {
	before, after := decision.Job, decision.Job
	if decision.Attempt != nil {
		return leader.StartAttempt(ctx, before, *decision.Attempt)
	}
	if before.State == job.Queued && before.Reason == decision.Reason {
		return nil
	}
	after.State, after.Reason = job.Queued, decision.Reason
	_, err := leader.Advance(ctx, before, after)
	return err
}
