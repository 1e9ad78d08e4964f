package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// MetricPoint is one stored value of a metric.
type MetricPoint struct {
	ID      int64 // rises within the job, in commit order
	Name    string
	Attempt int
	Role    string
	Rank    int
	Step    int64
	Value   float64
	At      time.Time
}

// jobPoint is a point on its way in.
type jobPoint struct {
	job string
	MetricPoint
}

func (c *change) insertMetrics(ctx context.Context, batches []nodeLogs) error {
	counts, total := countByJob(batches, nodeLogs.points)
	if total == 0 {
		return nil
	}
	lastIDs, err := c.reserveIDs(ctx, "metrics", "points", counts)
	if err != nil {
		return err
	}
	points := make([]jobPoint, 0, total)
	for _, batch := range batches {
		for _, record := range batch.Metrics {
			for _, name := range slices.Sorted(maps.Keys(record.Values)) {
				lastIDs[batch.Job]++
				points = append(points, jobPoint{batch.Job, MetricPoint{
					ID: lastIDs[batch.Job], Name: storableUpTo(name, job.MaxMetricNameBytes), Attempt: batch.Attempt,
					Role: record.Role, Rank: record.Rank, Step: record.Step, Value: float64(record.Values[name]), At: record.At.Truncate(time.Microsecond),
				}})
			}
		}
	}
	columns := []string{"job_id", "id", "name", "attempt", "role", "rank", "step", "value", "at"}
	_, err = c.CopyFrom(ctx, pgx.Identifier{"metric_points"}, columns, pgx.CopyFromSlice(total, func(i int) ([]any, error) {
		p := points[i]
		return []any{p.job, p.ID, p.Name, p.Attempt, p.Role, p.Rank, p.Step, p.Value, p.At}, nil
	}))
	if err != nil {
		return err
	}
	return c.summarize(ctx, points)
}

// storableUpTo mends a name that Postgres would refuse: its batch would be sent for ever, and the job never end.
func storableUpTo(name string, bytes int) string {
	name = words.Storable(name)
	return strings.ToValidUTF8(name[:min(len(name), bytes)], "")
}

// MetricFilter selects points of one job. Its nil fields select all, apart from Rankyard's own metrics.
type MetricFilter struct {
	LogFilter
	Name *string
}

// Metrics returns up to limit points after an id, and whether more follow them.
func (s *Store) Metrics(ctx context.Context, f MetricFilter, after int64, limit int) (points []MetricPoint, more bool, err error) {
	points, err = queryAll(ctx, s.pool, pgx.RowToStructByPos[MetricPoint], `
		SELECT id, name, attempt, role, rank, step, value, at FROM metric_points
		WHERE `+sourceCondition+` AND ($5::text IS NULL AND NOT starts_with(name, $8) OR name = $5) AND id > $6 ORDER BY id LIMIT $7`,
		planAfresh, f.Job, f.Attempt, f.Rank, f.Role, f.Name, after, limit+1, job.OwnMetrics)
	return points[:min(len(points), limit)], len(points) > limit, err
}
