package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/curve"
)

// With this many, a chart of any length reads at most some 100,000 rows, of either table, until it has ten million points.
const pointsPerSummary = 128

// summary is a row of metric_summaries.
type summary struct {
	Name                string
	Attempt             int
	Role                string
	FirstID, LastID     int64
	FirstRank, LastRank int // the least and the greatest
	curve.Stretch
}

const summaryColumns = `name, attempt, role, first_id, last_id, first_step, last_step, first_at, last_at, points, finite, mean, low, high,
	first_rank, last_rank`

func (s *summary) fields() []any {
	return []any{
		&s.Name, &s.Attempt, &s.Role, &s.FirstID, &s.LastID,
		&s.FirstStep, &s.LastStep, &s.FirstAt, &s.LastAt, &s.Points, &s.Finite, &s.Mean, &s.Low, &s.High, &s.FirstRank, &s.LastRank,
	}
}

func scanSummary(row pgx.CollectableRow) (*summary, error) {
	s := &summary{}
	return s, row.Scan(s.fields()...)
}

// series is the points that are summed up together.
type series struct {
	wire.Key
	name, role string
}

type seriesSummary struct {
	job string
	*summary
}

// summarize adds points to their names' newest summaries. The caller has locked the jobs' rows of metrics.
func (c *change) summarize(ctx context.Context, points []jobPoint) error {
	seriesOf := func(p jobPoint) series { return series{wire.Key{Job: p.job, Attempt: p.Attempt}, p.Name, p.Role} }
	open := map[series]*summary{}
	for _, p := range points {
		open[seriesOf(p)] = nil
	}
	changed, err := c.openSummaries(ctx, slices.Collect(maps.Keys(open)))
	if err != nil {
		return err
	}
	for _, s := range changed {
		open[series{wire.Key{Job: s.job, Attempt: s.Attempt}, s.Name, s.Role}] = s.summary
	}
	for _, p := range points {
		s := open[seriesOf(p)]
		if s == nil || s.Points >= pointsPerSummary {
			s = &summary{Name: p.Name, Attempt: p.Attempt, Role: p.Role, FirstID: p.ID, FirstRank: p.Rank}
			open[seriesOf(p)], changed = s, append(changed, seriesSummary{p.job, s})
		}
		s.LastID, s.FirstRank, s.LastRank = p.ID, min(s.FirstRank, p.Rank), max(s.LastRank, p.Rank)
		s.Add(curve.Point(p.Step, p.At, p.Value))
	}
	var batch pgx.Batch
	for _, s := range changed {
		batch.Queue(`
			INSERT INTO metric_summaries (`+summaryColumns+`, job_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
			ON CONFLICT (job_id, name, attempt, role, first_id) DO UPDATE
			SET (last_id, first_step, last_step, first_at, last_at, points, finite, mean, low, high, first_rank, last_rank)
				= ($5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
			append(s.fields(), s.job)...)
	}
	return c.SendBatch(ctx, &batch).Close()
}

// openSummaries returns the newest summary of each series, if that has room for more.
func (c *change) openSummaries(ctx context.Context, all []series) ([]seriesSummary, error) {
	return queryAll(ctx, c, func(row pgx.CollectableRow) (seriesSummary, error) {
		s := seriesSummary{summary: &summary{}}
		err := row.Scan(append(s.fields(), &s.job)...)
		return s, err
	}, `
		SELECT newest.*, j FROM unnest($1::text[], $2::int[], $3::text[], $4::text[]) AS series (j, a, n, r), LATERAL (
			SELECT `+summaryColumns+` FROM metric_summaries WHERE (job_id, name, attempt, role) = (j, n, a, r) ORDER BY first_id DESC LIMIT 1
		) newest WHERE points < $5`, planAfresh,
		column(all, func(s series) string { return s.Job }), column(all, func(s series) int { return s.Attempt }),
		column(all, func(s series) string { return s.name }), column(all, func(s series) string { return s.role }), pointsPerSummary)
}

// MetricName is one of a job's metrics.
type MetricName struct {
	Name   string
	Points int64
	Latest float64 // the mean of its ranks' latest values
}

// MetricNames returns up to limit of a job's metrics, by name, after a name.
func (s *Store) MetricNames(ctx context.Context, jobID, after string, limit int) ([]MetricName, error) {
	return queryAll(ctx, s.pool, func(row pgx.CollectableRow) (m MetricName, err error) {
		var values []float64
		err = row.Scan(&m.Name, &m.Points, &values)
		for _, value := range values {
			m.Latest += value / float64(len(values))
		}
		return m, err
	}, `
		SELECT name, points, ARRAY(
			SELECT DISTINCT ON (rank) value FROM (
				SELECT id, rank, role, attempt, value FROM metric_points
				WHERE job_id = $1 AND name = names.name ORDER BY id DESC LIMIT CASE WHEN has_one_rank THEN 1 ELSE 256 END
			) newest WHERE (attempt, role) = (SELECT attempt, role FROM metric_points WHERE job_id = $1 AND id = last_id) ORDER BY rank, id DESC
		) FROM (
			SELECT name, sum(points) AS points, max(last_id) AS last_id, min(first_rank) = max(last_rank) AS has_one_rank
			FROM metric_summaries WHERE job_id = $1 AND name > $2 GROUP BY name ORDER BY name LIMIT $3
		) names ORDER BY name`, jobID, after, limit)
}
