package store_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

func (f fixture) noticesRestoreAfter(sql string) bool {
	_, err := storetest.Connect(f.t, f.url).Exec(f.ctx, sql)
	require.NoError(f.t, err)
	doubted, err := f.NoticeRestore(f.ctx)
	require.NoError(f.t, err)
	return doubted
}

const rewound = `UPDATE provenance SET written_by = NULL`

func TestUpkeepIsNotTakenForARestore(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		for _, sql := range []string{`SELECT`, `VACUUM FREEZE provenance`, `VACUUM FULL provenance`, `UPDATE provenance SET written_by = DEFAULT`} {
			assert.False(t, f.noticesRestoreAfter(sql), sql)
		}
		assert.Empty(t, f.job().CancelledBy)
	})
}

func TestOnlyOneOfTwoReplicasPreparesARestore(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		other, admin := storetest.Connect(t, f.url), storetest.Connect(t, f.url)
		for _, sql := range []string{rewound, `BEGIN; UPDATE provenance SET written_by = DEFAULT`} {
			_, err := other.Exec(f.ctx, sql)
			require.NoError(t, err)
		}
		var replica sync.WaitGroup
		replica.Go(func() {
			_, err := f.NoticeRestore(f.ctx)
			assert.NoError(t, err)
		})
		testkit.Await(t, "the replica to wait for the other", func() (waits bool) {
			require.NoError(t, admin.QueryRow(f.ctx, `SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted`).Scan(&waits))
			return waits
		})
		_, err := other.Exec(f.ctx, `COMMIT`)
		require.NoError(t, err)
		replica.Wait()
		assert.Empty(t, f.job().CancelledBy)
	})
}

func TestAnAttemptIsNotPreparedAgainAfterARestore(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		require.True(t, f.noticesRestoreAfter(rewound))
		assert.Equal(t, wire.Stop, f.desired().Assignments[0].Goal)
		newest, err := f.LastEventID(f.ctx)
		require.NoError(t, err)
		assert.Greater(t, newest, int64(1e12), "beyond any that a follower has seen")
		assert.Equal(t, store.RestoreCanceller, f.job().CancelledBy)
		assert.True(t, f.noticesRestoreAfter(`SELECT`), "another replica waits too")
		require.NoError(t, f.SettleRestore(f.ctx))
		assert.False(t, f.noticesRestoreAfter(`SELECT`))
	})
}

func TestOnlyAnAttemptThatStillRunsGoesOnAfterARestore(t *testing.T) {
	stopped := []job.Rank{{Exit: &job.Exit{Stopped: true}}}
	for name, c := range map[string]struct {
		report *job.Report
		goesOn bool
	}{
		"running":  {&job.Report{Sequence: 7, Stage: job.StageStarted}, true},
		"unheard":  {nil, false},
		"no trace": {&job.Report{Sequence: 1, Stage: job.StageEnded}, false},
		"yielded":  {&job.Report{Sequence: 9, Stage: job.StageStarted, Yielded: true}, false},
		"stopping": {&job.Report{Sequence: 9, Stage: job.StageStarted, Ranks: stopped}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withPlacedJob(t, func(f fixture) {
				f.advance(func(j *job.Job) { j.Latest().Phase = job.PhaseRunning })
				f.report("a", 7, job.StageStarted)
				require.True(t, f.noticesRestoreAfter(rewound))
				fresh, _, err := f.CreateJob(f.ctx, store.Submission{Owner: "ada", Spec: spec()})
				require.NoError(t, err)
				require.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: "a"}, "c2"))
				if c.report != nil {
					require.NoError(t, f.SaveReport(f.ctx, "a", wire.Report{Key: f.key, Report: *c.report}))
				}
				awaited, err := f.AwaitedAfterRestore(f.ctx)
				require.NoError(t, err)
				assert.Equal(t, c.report == nil, len(awaited) > 0)

				require.NoError(t, f.SettleRestore(f.ctx))
				assert.Equal(t, c.goesOn, f.job().CancelledBy == "")
				fresh, err = f.Job(f.ctx, fresh.ID)
				require.NoError(t, err)
				assert.Empty(t, fresh.CancelledBy, "submitted since")
			})
		})
	}
}
