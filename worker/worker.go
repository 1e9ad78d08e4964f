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
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/worker/lifecycle"
	"github.com/rankyard/rankyard/worker/schedule"
)

// Covers a lost notice, and is how often nodes' silence is measured.
const pollInterval = 500 * time.Millisecond

// After each pass the leader rests this long for each node. A pass reads them all, and
// in a large cluster there is always news, so it would otherwise do nothing but read.
const restPerNode = 100 * time.Microsecond

// How often to look for what a replica that died has left behind.
const sweepInterval = time.Minute

// A leader that has not looked for this long is replaced.
const leaderPatience = 6 * time.Second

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
		err := w.Store.Lead(ctx, leaderPatience, func(leader *store.Leader) error {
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
		cluster, err := leader.Cluster(ctx)
		if err != nil {
			return err
		}
		// A conflict means that someone else changed the job, and then sent a notice.
		if err := w.pass(ctx, leader, cluster, &watch); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
		rest := min(time.Duration(len(cluster.Nodes))*restPerNode, pollInterval)
		if !wake.Sleep(ctx, rest) || !changed.Wait(ctx, pollInterval-rest) {
			return ctx.Err()
		}
	}
}

func (w Worker) pass(ctx context.Context, leader *store.Leader, cluster store.Cluster, watch *lifecycle.Watch) error {
	// Each step may leave the next with a state that is out of date.
	refresh := func(changed bool, err error) error {
		if changed && err == nil {
			cluster, err = leader.Cluster(ctx)
		}
		return err
	}
	if err := refresh(w.giveUp(ctx, leader, cluster, watch)); err != nil {
		return err
	}
	if err := refresh(advance(ctx, leader, cluster)); err != nil {
		return err
	}
	var waiting, placed []job.Job
	for _, j := range cluster.Jobs {
		if lifecycle.WantsAttempt(j) {
			waiting = append(waiting, j)
		} else if latest := j.Latest(); latest != nil && latest.Phase != job.PhaseEnded {
			placed = append(placed, j)
		}
	}
	for _, decision := range schedule.Plan(waiting, placed, cluster.Nodes, cluster.Now) {
		if err := carryOut(ctx, leader, decision, cluster.Now); err != nil {
			return err
		}
	}
	return nil
}

// giveUp marks the nodes that are lost, to the cluster or to a job.
func (w Worker) giveUp(ctx context.Context, leader *store.Leader, cluster store.Cluster, watch *lifecycle.Watch) (changed bool, err error) {
	hearing := watch.Look(cluster.Nodes, cluster.Now, w.NodeTimeout)
	for _, n := range cluster.Nodes {
		if n.State != node.Lost && hearing.Lost(n.Name) {
			w.Log.Warn("node is lost", "node", n.Name)
			if changed, err = true, leader.LoseNode(ctx, n, w.NodeTimeout); err != nil {
				return false, err
			}
		}
	}
	for _, j := range cluster.Jobs {
		for _, loss := range lifecycle.Losses(j, hearing) {
			if changed, err = true, leader.LosePlacement(ctx, j.ID, loss.Attempt, loss.Failure); err != nil {
				return false, err
			}
		}
	}
	return changed, nil
}

// advance takes each job as far as it can go.
func advance(ctx context.Context, leader *store.Leader, cluster store.Cluster) (changed bool, err error) {
	for _, j := range cluster.Jobs {
		for next, steps := lifecycle.Next(j); steps; next, steps = lifecycle.Next(j) {
			closes := next.Latest() != nil && next.Latest().Phase == job.PhaseEnded && j.Latest().Phase != job.PhaseEnded
			if j, err = leader.Advance(ctx, j, next); err == nil && closes {
				err = judge(ctx, leader, j, cluster)
			}
			if changed = true; err != nil {
				return false, err
			}
		}
	}
	return changed, nil
}

// judge also brings the cluster's nodes up to date, for the next job.
func judge(ctx context.Context, leader *store.Leader, j job.Job, cluster store.Cluster) error {
	for _, judged := range lifecycle.Judge(j, cluster.Nodes, cluster.Now) {
		cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(n node.Node) bool { return n.Name == judged.Name })] = judged
		if err := leader.Judge(ctx, judged); err != nil {
			return err
		}
	}
	return nil
}

func carryOut(ctx context.Context, leader *store.Leader, decision schedule.Decision, now time.Time) error {
	before, after := decision.Job, decision.Job
	switch {
	case decision.Interruption != nil:
		return leader.Interrupt(ctx, before, *decision.Interruption)
	case decision.Attempt == nil:
		after.State, after.Reason = job.Queued, decision.Reason
	default:
		// During a pause the plan keeps the job's slots from others, pass after pass.
		if after.Reason = lifecycle.Pause(before, now); after.Reason == "" {
			decision.Attempt.History = lifecycle.Inheritance(before)
			return leader.StartAttempt(ctx, before, *decision.Attempt)
		}
	}
	if after.State == before.State && after.Reason == before.Reason {
		return nil
	}
	_, err := leader.Advance(ctx, before, after)
	return err
}
