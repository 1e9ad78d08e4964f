package exporter

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

func TestAScrapeIsBoundedWhateverIsStored(t *testing.T) {
	url := storetest.URL(t)
	_, err := storetest.Connect(t, url).Exec(t.Context(), `
		INSERT INTO jobs (id, origin, name, owner, labels, spec, request_hash, state, created_at, started_at)
		SELECT n, n, 'name', 'ada', '{}', '{}', '', CASE WHEN n <= 600 THEN 'running' WHEN n <= 1600 THEN 'queued' ELSE 'succeeded' END,
			now() - interval '1 day', now() FROM generate_series(1, 101600) n;
		INSERT INTO attempts (job_id, number, phase, worlds, history, ended_at)
		SELECT id, 0, CASE state WHEN 'running' THEN 'running' ELSE 'ended' END, '{}', '{"saves": true}',
			CASE WHEN state <> 'running' THEN now() - interval '1 hour' END FROM jobs;
		INSERT INTO nodes (name, instance, facts) SELECT n, '', '{}' FROM generate_series(1, 4) n;
		INSERT INTO placements (job_id, attempt, node, slots, gpus, shares, report)
		SELECT id, 0, nodes.name, 1, '{}', '[]', '{"progress": {"steps": {"to": 9}}}' FROM jobs, nodes WHERE state = 'running';
		INSERT INTO checkpoints (id, job_id, state, kind, to_durable)
		SELECT id || '-' || n, id, 'durable', 'numbered', 1 FROM jobs, generate_series(1, 50) n WHERE state = 'running';
		ANALYZE`)
	require.NoError(t, err)
	database, registry := storetest.Open(t, url), prometheus.NewRegistry()
	registry.MustRegister(Cluster{database, slog.New(slog.DiscardHandler)})
	began := time.Now()
	families, err := registry.Gather()
	require.NoError(t, err)
	t.Log("the scrape took", time.Since(began))
	series, first := map[string]int{}, map[string]float64{}
	for _, family := range families {
		series[family.GetName()], first[family.GetName()] = len(family.Metric), family.Metric[0].GetGauge().GetValue()
	}
	assert.Equal(t, MaxJobs, series["rankyard_job_checkpoint_age_seconds"])
	assert.EqualValues(t, 600-MaxJobs, first["rankyard_omitted_jobs"])
	assert.InDelta(t, 3600, first["rankyard_queue_longest_wait_seconds"], 600, "since the last attempt, and not the submission")

	database.Close()
	_, err = registry.Gather()
	assert.ErrorContains(t, err, "the database cannot be read")
}

func TestACheckpointDoesNotAgeInTheQueue(t *testing.T) {
	at := func(minute int) time.Time { return time.Unix(int64(60*minute), 0) }
	j := job.Job{Attempts: []job.Attempt{{StartedAt: at(0), EndedAt: new(at(10))}, {StartedAt: at(100)}}}
	for savedAt, want := range map[time.Time]time.Duration{{}: 15, at(8): 7, at(103): 2, at(106): 0} {
		assert.Equal(t, want*time.Minute, timeRunSince(j, savedAt, at(105)))
	}
}
