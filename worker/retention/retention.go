// Package retention bounds what the database keeps of logs, metrics, events, code and the audit trail.
// It never takes a job's record, its registry, or anything on a node or in storage.
// Of the replicas, the one that holds the pruner works, by the policy in the database.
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

const retryAfter = time.Minute

// Policy says what is kept. A zero field sets no bound.
type Policy struct {
	Logs        time.Duration `json:"keep-logs"` // after a job's end, as are the next three
	Metrics     time.Duration `json:"keep-metrics"`
	Events      time.Duration `json:"keep-events"`
	Code        time.Duration `json:"keep-code"`
	Audit       time.Duration `json:"keep-audit"`
	LogBytes    int64         `json:"max-log-size"`     // of one job
	UsagePoints int64         `json:"max-usage-points"` // of one of Rankyard's own metrics, in one job
}

// Changes has new values for some of a Policy's fields, by their names in JSON.
type Changes map[string]int64

// Default is a cluster's policy until it is changed.
var Default = Policy{
	Logs: 90 * days.Day, Metrics: 365 * days.Day, Events: 90 * days.Day, Code: 180 * days.Day, Audit: 365 * days.Day,
	LogBytes: 1 << 30, UsagePoints: 1_000_000,
}

const settingsName = "retention"

// Change stores what is to be different from now on, and returns the whole policy.
func Change(ctx context.Context, database *store.Store, changes Changes) (Policy, error) {
	if len(changes) > 0 {
		if err := database.ChangeSettings(ctx, settingsName, changes); err != nil {
			return Policy{}, err
		}
	}
	return storedPolicy(ctx, database)
}

func storedPolicy(ctx context.Context, database *store.Store) (Policy, error) {
	policy := Default
	err := database.ReadSettings(ctx, settingsName, &policy)
	return policy, err
}

// LogValue implements slog.LogValuer.
func (p Policy) LogValue() slog.Value {
	return slog.GroupValue(
		slog.Any("logs", days.Value(p.Logs)), slog.Any("metrics", days.Value(p.Metrics)), slog.Any("events", days.Value(p.Events)),
		slog.Any("code", days.Value(p.Code)), slog.Any("audit", days.Value(p.Audit)),
		slog.Int64("log_bytes", p.LogBytes), slog.Int64("usage_points", p.UsagePoints))
}

// Run prunes whenever it holds the pruner, until ctx ends.
func Run(ctx context.Context, database *store.Store, log *slog.Logger) {
	rest := func(worked time.Duration) { wake.Sleep(ctx, restFactor*worked) }
	for ; ctx.Err() == nil; wake.Sleep(ctx, retryAfter) {
		err := database.HoldPruner(ctx, rest, func(pruner *store.Pruner) error {
			for {
				policy, err := storedPolicy(ctx, database)
				if err == nil {
					err = policy.Apply(ctx, pruner)
				}
				if err != nil {
					return err
				}
				wake.Sleep(ctx, policy.interval())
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
