package retention_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/curve"
	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
	"github.com/rankyard/rankyard/worker/retention"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

// fixture is a cluster of one node, in which the test plays the leader and the agent.
type fixture struct {
	*store.Store
	t       *testing.T
	ctx     context.Context
	url     string
	admin   *pgx.Conn
	offsets map[string]int64
}

func newFixture(t *testing.T) fixture {
	url := storetest.URL(t)
	f := fixture{storetest.Open(t, url), t, t.Context(), url, storetest.Connect(t, url), map[string]int64{}}
	f.exec(`INSERT INTO nodes (name, instance, facts) VALUES ('a', '', '{}')`)
	return f
}

func (f fixture) exec(sql string, args ...any) {
	_, err := f.admin.Exec(f.ctx, sql, args...)
	require.NoError(f.t, err)
}

func (f fixture) count(rows string, args ...any) (count int) {
	require.NoError(f.t, f.admin.QueryRow(f.ctx, `SELECT count(*) FROM `+rows, args...).Scan(&count))
	return count
}

func (f fixture) advance(id string, state job.State) {
	require.NoError(f.t, f.Lead(f.ctx, 0, func(leader *store.Leader) error {
		before, err := f.Job(f.ctx, id)
		require.NoError(f.t, err)
		after := before
		after.State = state
		_, err = leader.Advance(f.ctx, before, after)
		return err
	}))
}

func (f fixture) start(resumes, bundle string) string {
	spec := job.NewSpec()
	spec.Roles, spec.Bundle = job.Roles{job.NewRole("r")}, bundle
	j, _, err := f.CreateJob(f.ctx, store.Submission{Owner: "ada", Spec: spec, Resumes: resumes})
	require.NoError(f.t, err)
	require.NoError(f.t, f.Lead(f.ctx, 0, func(leader *store.Leader) error {
		return leader.StartAttempt(f.ctx, j, job.Attempt{
			Phase: job.PhaseRunning, Worlds: map[string]job.World{},
			Placements: []job.Placement{{Node: "a", Shares: []job.Share{{Role: "r", Ranks: 1}}}},
		})
	}))
	f.advance(j.ID, job.Running)
	return j.ID
}

func (f fixture) end(id string, daysAgo time.Duration) string {
	f.advance(id, job.Succeeded)
	f.exec(`UPDATE jobs SET ended_at = now() - $2::interval WHERE id = $1`, id, daysAgo*days.Day)
	return id
}

func (f fixture) send(id string, batch wire.Logs) {
	batch.Job, batch.From, batch.To = id, f.offsets[id], f.offsets[id]+1
	f.offsets[id]++
	_, err := f.AppendLogs(f.ctx, "a", batch)
	require.NoError(f.t, err)
}

// numbered counts 100 bytes.
func numbered(number int) string { return fmt.Sprintf("%036d", number) }

func (f fixture) print(id string, from, to int) {
	var batch wire.Logs
	for number := from; number < to; number++ {
		batch.Lines = append(batch.Lines, job.LogLine{Role: "r", Stream: job.Stdout, Text: numbered(number)})
	}
	f.send(id, batch)
}

func (f fixture) measure(id, name string, steps int) {
	var batch wire.Logs
	for step := range int64(steps) {
		batch.Metrics = append(batch.Metrics, job.Metrics{Role: "r", Step: step, Values: map[string]job.Number{name: 1}})
	}
	f.send(id, batch)
}

// trained starts a job that has three lines, three points and a checkpoint.
func (f fixture) trained(resumes, bundle string) string {
	id := f.start(resumes, bundle)
	f.print(id, 0, 3)
	f.measure(id, "loss", 3)
	f.send(id, wire.Logs{Checkpoints: []job.Checkpoint{{ID: id, Kind: job.Numbered, State: job.CheckpointDurable}}})
	return id
}

func (f fixture) log(id string, after int64) (texts []string) {
	for more := true; more; {
		lines, rest, err := f.Logs(f.ctx, store.LogFilter{Job: id}, after, 10_000)
		require.NoError(f.t, err)
		for _, line := range lines {
			texts, after = append(texts, line.Text), line.ID
		}
		more = rest
	}
	return texts
}

func (f fixture) removed(id string) (kinds []string) {
	removals, err := f.Removals(f.ctx, id)
	require.NoError(f.t, err)
	for _, removal := range removals {
		kinds = append(kinds, removal.Kind)
	}
	return kinds
}

func (f fixture) apply(policy retention.Policy) (batches int) {
	require.NoError(f.t, f.HoldPruner(f.ctx, func(time.Duration) { batches++ }, func(pruner *store.Pruner) error { return policy.Apply(f.ctx, pruner) }))
	return batches
}

func TestEachKindGoesAtItsOwnAge(t *testing.T) {
	f := newFixture(t)
	ancient, old, recent, running := f.trained("", ""), f.trained("", ""), f.trained("", ""), f.trained("", "")
	f.print(ancient, 3, 12_000)
	f.measure(ancient, "long", 12_000)
	f.end(ancient, 366)
	f.end(old, 91)
	f.end(recent, 89)
	f.exec(`INSERT INTO events (type, node, message) VALUES ('node.ready', 'a', '')`)
	f.exec(`UPDATE events SET at = now() - interval '400 days'`)
	f.exec(`INSERT INTO events (type, node, message) VALUES ('node.lost', 'a', '')`)
	f.exec(`INSERT INTO audit (at, user_name, token, address, action, target)
		SELECT now() - n * interval '1 day' + interval '1 hour', '', '', '', '', '' FROM generate_series(1, 6000) n`)

	assert.Zero(t, f.apply(retention.Policy{}), "forever")
	f.apply(retention.Default)
	for _, id := range []string{ancient, old} {
		assert.Equal(t, []string{"the job's logs were removed, by the server's --keep-logs 90d"}, f.log(id, 0))
		events, err := f.Events(f.ctx, id, 0, 100)
		require.NoError(t, err)
		require.Len(t, events, 1)
		assert.Equal(t, "job.succeeded", events[0].Type, "which followers wait for")
	}
	assert.Equal(t, []string{"events", "logs", "metrics"}, f.removed(ancient))
	assert.Equal(t, []string{"events", "logs"}, f.removed(old))
	for _, id := range []string{recent, running} {
		assert.Empty(t, f.removed(id))
		assert.Len(t, f.log(id, 0), 3)
		assert.Equal(t, 1, f.count(`events WHERE job_id = $1 AND type = 'job.submitted'`, id))
	}
	assert.Equal(t, []int{9, 3}, []int{f.count(`metric_points`), f.count(`metric_summaries`)})
	assert.Equal(t, []int{0, 1}, []int{f.count(`events WHERE type = 'node.ready'`), f.count(`events WHERE type = 'node.lost'`)})
	assert.Equal(t, 365, f.count(`audit`))
	assert.Equal(t, []int{4, 4, 4}, []int{f.count(`jobs`), f.count(`attempts`), f.count(`checkpoints WHERE state = 'durable'`)})

	f.apply(retention.Policy{Logs: days.Day})
	assert.Equal(t, []string{"logs"}, f.removed(recent), "a shorter setting applies to what is there")
}

func TestResumedJobsAgeAsOne(t *testing.T) {
	f := newFixture(t)
	first := f.end(f.trained("", ""), 500)
	second := f.trained(first, "")
	f.apply(retention.Default)
	assert.Empty(t, f.removed(first), "while it goes on")
	f.end(second, 100)
	f.apply(retention.Default)
	assert.Equal(t, [][]string{{"events", "logs"}, {"events", "logs"}}, [][]string{f.removed(first), f.removed(second)})
	assert.Equal(t, 6, f.count(`metric_points`))
}

func TestAJobIsLookedAtOnce(t *testing.T) {
	f := newFixture(t)
	last := f.end(f.trained("", ""), 400)
	f.exec(`
		INSERT INTO jobs (id, origin, name, owner, labels, spec, state, request_hash, ended_at)
		SELECT n, n, '', '', '{}', '{}', 'failed', '', now() - interval '500 days' FROM generate_series(1, 1000) n`)
	f.apply(retention.Default)
	assert.Len(t, f.removed(last), 3, "behind many that ended at one moment")
	assert.Equal(t, newFixture(t).apply(retention.Default), f.apply(retention.Default), "no more batches than in an empty database")
}

func TestALargeLogKeepsItsStartAndItsNewest(t *testing.T) {
	f := newFixture(t)
	policy, id := retention.Policy{LogBytes: 100 * 1000}, f.start("", "")
	want := func(printed int) (texts []string) {
		for number := range printed {
			if number < 100 || number >= printed-900 {
				texts = append(texts, numbered(number))
			}
		}
		note := fmt.Sprintf("lines were removed from the middle of the job's log, %s in all, by the server's --max-log-size 98 KiB", humanize.Comma(int64(printed-1000)))
		return slices.Insert(texts, 100, note)
	}
	f.print(id, 0, 1000)
	f.apply(policy)
	assert.Len(t, f.log(id, 0), 1000)
	assert.Empty(t, f.removed(id))

	f.print(id, 1000, 1001)
	f.apply(policy)
	assert.Equal(t, want(1001), f.log(id, 0))

	f.print(id, 1001, 13_000)
	f.apply(policy)
	assert.Equal(t, want(13_000), f.log(id, 0))
	assert.Equal(t, want(13_000)[100:], f.log(id, 500), "a reader in the gap is told of it")

	f.print(id, 13_000, 13_500)
	f.end(id, 0)
	f.apply(policy)
	assert.Equal(t, want(13_500), f.log(id, 0))
	assert.Equal(t, []string{"logs"}, f.removed(id))
}

func TestAProgressBarFillsNoLog(t *testing.T) {
	f := newFixture(t)
	id := f.start("", "")
	f.print(id, 0, 9)
	for range 3 {
		f.send(id, wire.Logs{Lines: []job.LogLine{{Role: "r", Stream: job.Stderr, Text: strings.Repeat("#", 500), Partial: true}}})
		f.apply(retention.Policy{LogBytes: 1000})
	}
	assert.Len(t, f.log(id, 0), 10)
	assert.Empty(t, f.removed(id))
}

func TestUsageKeepsItsStartAndItsNewest(t *testing.T) {
	f := newFixture(t)
	const limit, steps = 100 * 128, 200 * 128
	id := f.start("", "")
	f.measure(id, job.MetricCPU, steps)
	f.measure(id, job.MetricMemory, limit)
	f.measure(id, "loss", steps)
	f.apply(retention.Policy{UsagePoints: limit})
	for name, want := range map[string]int{job.MetricCPU: limit, job.MetricMemory: limit, "loss": steps} {
		assert.Equal(t, want, f.count(`metric_points WHERE name = $1`, name), name)
		lines, err := f.Curve(f.ctx, store.CurveQuery{Job: id, Name: name, Axis: curve.Steps, Buckets: 10})
		require.NoError(t, err)
		var drawn curve.Stretch
		for _, bucket := range lines[0].Buckets {
			drawn.Add(bucket)
		}
		assert.EqualValues(t, want, drawn.Points, name)
	}
	assert.Zero(t, f.count(`metric_points WHERE name = $1 AND step >= $2 AND step < $3`, job.MetricCPU, limit/10, steps-limit*9/10))
	assert.Equal(t, []string{"metrics"}, f.removed(id))
}

func (f fixture) upload(digest string) string {
	require.NoError(f.t, f.SaveBundle(f.ctx, digest, int64(len(digest)), strings.NewReader(digest)))
	return digest
}

func (f fixture) bundles() []string {
	rows, _ := f.admin.Query(f.ctx, `SELECT digest FROM bundle_chunks ORDER BY digest`)
	digests, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f.t, err)
	return digests
}

func (f fixture) ageBundles() { f.exec(`UPDATE bundles SET needed_at = now() - interval '200 days'`) }

func TestCodeStaysWhileAJobCouldUseIt(t *testing.T) {
	f := newFixture(t)
	old := f.end(f.start("", f.upload("old")), 181)
	f.end(f.start("", f.upload("recent")), 181)
	f.end(f.start("", "recent"), 179)
	f.end(f.trained("", f.upload("saved")), 400)
	f.start("", f.upload("running"))
	f.upload("unused")
	f.upload("asked for")
	f.upload("sent again")
	f.ageBundles()
	_, err := f.BundleSize(f.ctx, "asked for")
	require.NoError(t, err)
	f.upload("sent again")

	policy := retention.Policy{Code: 180 * days.Day}
	f.apply(policy)
	assert.Equal(t, []string{"asked for", "recent", "running", "saved", "sent again"}, f.bundles())
	assert.Zero(t, f.apply(policy), "what has to stay is not looked at again and again")
	assert.Equal(t, []string{"code"}, f.removed(old))
	_, err = f.BundleSize(f.ctx, "old")
	require.ErrorIs(t, err, store.ErrNotFound)
	assert.EqualError(t, err, "the job's code was removed, by the server's --keep-code 180d")

	var content bytes.Buffer
	require.NoError(t, f.WriteBundle(f.ctx, f.upload("old"), &content))
	assert.Equal(t, "old", content.String())
	assert.Empty(t, f.removed(old))

	f.exec(`UPDATE checkpoints SET state = 'deleted'`)
	f.exec(`UPDATE bundles SET needed_at = now() - interval '2 hours' WHERE digest = 'saved'`)
	f.exec(`UPDATE bundles SET needed_at = now() - interval '30 minutes' WHERE digest = 'asked for'`)
	f.apply(retention.Policy{Code: time.Second})
	assert.Equal(t, []string{"asked for", "old", "running", "sent again"}, f.bundles())
}

func TestCodeThatIsAskedForAsItIsJudgedStays(t *testing.T) {
	f := newFixture(t)
	f.upload("wanted")
	f.ageBundles()
	asking, err := storetest.Connect(t, f.url).Begin(f.ctx)
	require.NoError(t, err)
	_, err = asking.Exec(f.ctx, `UPDATE bundles SET needed_at = now()`)
	require.NoError(t, err)
	pruned := make(chan error, 1)
	go func() {
		pruned <- f.HoldPruner(f.ctx, func(time.Duration) {}, func(pruner *store.Pruner) error { return retention.Default.Apply(f.ctx, pruner) })
	}()
	testkit.Await(t, "the pruner to wait for the row", func() bool { return f.count(`pg_locks WHERE locktype = 'transactionid' AND NOT granted`) > 0 })
	require.NoError(t, asking.Commit(f.ctx))
	require.NoError(t, <-pruned)
	assert.Equal(t, []string{"wanted"}, f.bundles())
}

func TestAStartThatSaysNothingKeepsWhatWasSaid(t *testing.T) {
	database, err := store.Open(t.Context(), storetest.URL(t))
	require.NoError(t, err)
	defer database.Close()
	want := retention.Default
	want.Logs, want.LogBytes = 0, 5<<20
	var policy retention.Policy
	for _, changes := range []retention.Changes{{"keep-logs": 0}, {"max-log-size": 5 << 20}, {}} {
		policy, err = retention.Change(t.Context(), database, changes)
		require.NoError(t, err)
	}
	assert.Equal(t, want, policy)
}
