//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Readers look at the newest jobs of the history, which have a log and metrics too.
const detailedJobs = 2000

// fillHistory runs one job, and copies its rows as the jobs old1 to oldN.
func (c *cluster) fillHistory(ctx context.Context, jobs int) error {
	log.Printf("%s jobs are stored", whole(jobs))
	model, _, err := c.launch(ctx, "model", 1)
	if err != nil {
		return err
	}
	for _, a := range c.agents {
		for _, r := range a.allRunners() {
			r.train()
			r.print(12)
		}
	}
	if err := c.cancel(ctx, model); err != nil {
		return err
	}
	err = c.copyRows(ctx, "jobs", "id", model, 1, jobs, map[string]string{
		"origin": `'old' || n`, "name": `'sweep-' || n`, "owner": `'user' || n % 20`, "labels": `jsonb_build_object('sweep', (n / 100)::text)`,
		"spec":  `jsonb_set(spec::jsonb, '{name}', to_jsonb('sweep-' || n))::json`,
		"state": `(ARRAY['succeeded', 'failed', 'cancelled'])[1 + n % 3]`,
	})
	for _, table := range []string{"attempts", "placements", "events"} {
		if err == nil {
			err = c.copyRows(ctx, table, "job_id", model, 1, jobs, nil)
		}
	}
	for _, table := range []string{"logs", "log_lines", "metrics", "metric_points", "metric_summaries"} {
		if err == nil {
			err = c.copyRows(ctx, table, "job_id", model, max(jobs-detailedJobs, 0)+1, jobs, nil)
		}
	}
	// What Postgres would have done by itself, over the months that such a history takes.
	for _, chore := range []string{`VACUUM ANALYZE`, `CHECKPOINT`} {
		if err == nil {
			_, err = c.database.Exec(ctx, chore)
		}
	}
	return err
}

// copyRows repeats the model's rows for each n from first to last, with the SQL in changes for some columns.
func (c *cluster) copyRows(ctx context.Context, table, idColumn, model string, first, last int, changes map[string]string) error {
	rows, _ := c.database.Query(ctx, `
		SELECT column_name::text FROM information_schema.columns
		WHERE table_schema = current_schema() AND table_name = $1 AND is_generated = 'NEVER' AND is_identity = 'NO'`, table)
	columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	changed := map[string]string{idColumn: `'old' || n`}
	maps.Copy(changed, changes)
	values := make([]string, len(columns))
	for i, name := range columns {
		values[i] = cmp.Or(changed[name], name)
	}
	_, err = c.database.Exec(ctx, fmt.Sprintf(`
		WITH model AS MATERIALIZED (SELECT * FROM %s WHERE %s = $1)
		INSERT INTO %[1]s (%[3]s) SELECT %[4]s FROM generate_series($2::int, $3::int) n, LATERAL (SELECT * FROM model WHERE n > 0 OFFSET 0) copied`,
		table, idColumn, strings.Join(columns, ", "), strings.Join(values, ", ")), model, first, last)
	return err
}
