// Package retention bounds what the database keeps of logs, metrics, events, code and the audit trail.
// It never takes a job's record, its registry, or anything on a node or in storage.
// Of the replicas, the one that holds the pruner works, by its own policy.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
)

// A batch is followed by a rest of so many times its length, so a backlog takes a third of one core at most.
const restFactor = 2

// Policy says what is kept. A zero field sets no bound.
type Policy struct {
	Logs, Metrics, Events, Code time.Duration // after a job's end
	Audit                       time.Duration
	LogBytes                    int64 // of one job
	UsagePoints                 int64 // of one of Rankyard's own metrics, in one job
}

// Default is a server's policy unless it is told otherwise.
var Default = Policy{
	Logs: 90 * days.Day, Metrics: 365 * days.Day, Events: 90 * days.Day, Code: 180 * days.Day, Audit: 365 * days.Day,
	LogBytes: 1 << 30, UsagePoints: 1_000_000,
}

// Run prunes whenever it holds the pruner, until ctx ends.
func (p Policy) Run(ctx context.Context, database *store.Store, log *slog.Logger) {
	rest := func(worked time.Duration) { wake.Sleep(ctx, restFactor*worked) }
	for ; ctx.Err() == nil; wake.Sleep(ctx, p.interval()) {
		err := database.HoldPruner(ctx, rest, func(pruner *store.Pruner) error {
			for {
				if err := p.Apply(ctx, pruner); err != nil {
					return err
				}
				wake.Sleep(ctx, p.interval())
			}
		})
		if ctx.Err() == nil && !store.Unavailable(err) { // the worker reports that the database is away
			log.Warn("old data is not being removed; trying again", "error", err)
		}
	}
}

func (p Policy) interval() time.Duration {
	interval := time.Minute
	for _, keep := range []time.Duration{p.Logs, p.Metrics, p.Events, p.Code, p.Audit} {
		if keep > 0 {
			interval = min(interval, keep)
		}
	}
	return interval
}

// Apply returns when nothing is beyond the policy. The kinds take turns, so that neither a backlog nor a fault of one holds up another.
func (p Policy) Apply(ctx context.Context, pruner *store.Pruner) error {
	for {
		var r round
		take(ctx, &r, pruner.TrimLogs, p.LogBytes)
		take(ctx, &r, pruner.TrimUsage, p.UsagePoints)
		take(ctx, &r, pruner.ExpireLogs, p.Logs)
		take(ctx, &r, pruner.ExpireMetrics, p.Metrics)
		take(ctx, &r, pruner.ExpireEvents, p.Events)
		take(ctx, &r, pruner.ExpireCode, p.Code)
		take(ctx, &r, pruner.ExpireAudit, p.Audit)
		if !r.more {
			return errors.Join(r.err, ctx.Err())
		}
	}
}

type round struct {
	more bool
	err  error
}

func take[Bound ~int64](ctx context.Context, r *round, turn func(context.Context, Bound) (bool, error), bound Bound) {
	if bound > 0 {
		more, err := turn(ctx, bound)
		r.more, r.err = r.more || more && err == nil, errors.Join(r.err, err)
	}
}
