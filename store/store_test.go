package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

// fixture is a leader with one job whose attempt 0 has been placed on node a.
type fixture struct {
	*store.Store
	*store.Leader
	url string
	t   *testing.T
	ctx context.Context
	key wire.Key
}

func spec() job.Spec {
	s := job.NewSpec()
	s.Roles, s.BaseEnv = job.Roles{job.NewRole("r")}, map[string]string{"SECRET": "1"}
	return s
}

func withPlacedJob(t *testing.T, test func(fixture)) {
	url := storetest.URL(t)
	f := fixture{Store: storetest.Open(t, url), url: url, t: t, ctx: t.Context()}
	require.NoError(t, f.Lead(f.ctx, 0, func(leader *store.Leader) error {
		f.Leader = leader
		require.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: "a", Facts: node.Facts{Slots: 4, Addresses: []string{"10.0.0.1"}}}, "c1"))
		j, _, err := f.CreateJob(f.ctx, store.Submission{Owner: "ada", Storage: "/default", Spec: spec()})
		require.NoError(t, err)
		f.key.Job = j.ID
		require.NoError(t, leader.StartAttempt(f.ctx, j, job.Attempt{
			Phase: job.PhasePreparing, Worlds: map[string]job.World{},
			Placements: []job.Placement{{Node: "a", Slots: 3, Shares: []job.Share{{Role: "r", Ranks: 3}}}},
		}))
		test(f)
		return nil
	}))
}

func (f fixture) job() job.Job {
	j, err := f.Job(f.ctx, f.key.Job)
	require.NoError(f.t, err)
	return j
}

func (f fixture) node() node.Node {
	nodes, err := f.Nodes(f.ctx, store.NodeFilter{})
	require.NoError(f.t, err)
	return nodes[0]
}

func (f fixture) desired() wire.Desired {
	desired, err := f.Desired(f.ctx, "a")
	require.NoError(f.t, err)
	return desired
}

func (f fixture) report(from string, sequence int64, stage job.Stage) job.Stage {
	require.NoError(f.t, f.SaveReport(f.ctx, from, wire.Report{Key: f.key, Report: job.Report{Sequence: sequence, Stage: stage}}))
	return f.job().Latest().Placements[0].Report.Stage
}

func (f fixture) appendLogs(from, to int64, last bool, texts ...string) wire.Stored {
	batch := wire.Logs{Key: f.key, From: from, To: to, Last: last}
	for _, text := range texts {
		batch.Lines = append(batch.Lines, job.LogLine{Text: text})
	}
	stored, err := f.AppendLogs(f.ctx, "a", batch)
	require.NoError(f.t, err)
	return stored
}

func (f fixture) log() (texts []string) {
	lines, more, err := f.Logs(f.ctx, store.LogFilter{Job: f.key.Job}, 0, 100)
	require.NoError(f.t, err)
	require.False(f.t, more)
	for _, line := range lines {
		texts = append(texts, fmt.Sprint(line.ID, " ", line.Text))
	}
	return texts
}

func TestAStepFromAStaleJobIsRefused(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		before := f.job()
		require.NoError(t, f.CancelJob(f.ctx, before.ID, "bob"))
		after := before
		after.State = job.Running
		_, err := f.Advance(f.ctx, before, after)
		require.ErrorIs(t, err, store.ErrConflict)
		assert.Equal(t, job.Queued, f.job().State)
		events, err := f.Events(f.ctx, before.ID, 0, 100)
		require.NoError(t, err)
		assert.Equal(t, "job.cancelling", events[len(events)-1].Type, "the refused step left an event")
	})
}

func TestReportsNeverGoBackwards(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		assert.Equal(t, job.StageStarted, f.report("a", 2, job.StageStarted))
		assert.Equal(t, job.StageStarted, f.report("a", 1, job.StagePrepared))
		assert.Equal(t, job.StageStarted, f.report("another node", 9, job.StageEnded))
		assert.Equal(t, 1, f.node().FreeSlots())
		assert.Equal(t, job.StageEnded, f.report("a", 1, job.StageEnded), "an agent that speaks for a dead runner may count lower")
		assert.Equal(t, job.StageEnded, f.report("a", 3, job.StageStarted))

		assert.Equal(t, 1, f.node().FreeSlots(), "other nodes may still be stopping")
		ended := f.job()
		ended.Latest().Phase = job.PhaseEnded
		_, err := f.Advance(f.ctx, f.job(), ended)
		require.NoError(t, err)
		assert.Equal(t, 4, f.node().FreeSlots())
	})
}

func TestLogsAreStoredExactlyOnce(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		assert.EqualValues(t, 10, f.appendLogs(0, 10, false, "one", "two").Offset)
		assert.EqualValues(t, 10, f.appendLogs(0, 20, false, "one", "two", "three").Offset, "a repeat is told where the log stands")
		assert.EqualValues(t, 10, f.appendLogs(20, 30, false, "four").Offset, "and so is a gap")
		assert.True(t, f.appendLogs(10, 20, true, "three\x00").Complete)
		assert.True(t, f.appendLogs(20, 30, false, "too late").Complete)
		assert.Equal(t, []string{"1 one", "2 two", "3 three\uFFFD"}, f.log())
	})
}

func TestOnlyTheLatestLookOfAProgressBarIsKept(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		bar := func(rank int, text string) job.LogLine { return job.LogLine{Rank: rank, Text: text, Partial: true} }
		for i, lines := range [][]job.LogLine{
			{bar(0, "1%"), bar(1, "2%"), bar(0, "3%")},
			{{Rank: 0, Text: "100%"}, {Rank: 1, Stream: job.Stdout, Text: "another stream"}, bar(0, "again")},
		} {
			_, err := f.AppendLogs(f.ctx, "a", wire.Logs{Key: f.key, From: int64(i), To: int64(i + 1), Lines: lines})
			require.NoError(t, err)
		}
		assert.Equal(t, []string{"2 2%", "4 100%", "5 another stream", "6 again"}, f.log())
	})
}

func TestAReadOfLongLinesIsBounded(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		long := strings.Repeat("x", 400<<10)
		f.appendLogs(0, 1, false, long, long, long, long)
		lines, more, err := f.Logs(f.ctx, store.LogFilter{Job: f.key.Job}, 0, 1000)
		require.NoError(t, err)
		assert.Len(t, lines, 3)
		assert.True(t, more)
	})
}

func TestAnAttemptIsDesiredUntilAllIsKnownOfIt(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		first := f.desired()
		assert.Equal(t, wire.Prepare, first.Assignments[0].Goal)
		assert.Equal(t, []string{"10.0.0.1"}, first.Assignments[0].Peers)
		assert.Equal(t, spec().BaseEnv, first.Assignments[0].Spec.BaseEnv)
		assert.Empty(t, f.job().Spec.BaseEnv)

		require.NoError(t, f.LosePlacement(f.ctx, f.job().ID, 0, job.Failure{Kind: job.FailureNodeLost, Node: "a"}))
		failed := f.job()
		failed.State = job.Failed
		_, err := f.Advance(f.ctx, f.job(), failed)
		require.NoError(t, err)
		lost := f.desired()
		assert.Greater(t, lost.Revision, first.Revision)
		assert.Equal(t, wire.Kill, lost.Assignments[0].Goal)
		assert.Empty(t, lost.Assignments[0].Spec.BaseEnv, "the submitter's environment is kept no longer than needed")
		assert.True(t, f.node().Holds[0].Stale)

		assert.Equal(t, job.StagePending, f.report("a", 5, job.StageEnded), "a lost node cannot rewrite history")
		assert.Empty(t, f.node().Holds)
		assert.Len(t, f.desired().Assignments, 1)
		f.appendLogs(0, 0, true)
		assert.Empty(t, f.desired().Assignments)
		assert.Greater(t, f.desired().Revision, lost.Revision)
	})
}

func TestANodeHeardAtTheLastMomentIsNotLost(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		stale := f.node()
		_, err := f.HeardFrom(f.ctx, []string{"c1"})
		require.NoError(t, err)
		require.NoError(t, f.LoseNode(f.ctx, stale, time.Second))
		assert.Equal(t, node.Ready, f.node().State)
		assert.Nil(t, f.job().Latest().Placements[0].Loss)
	})
}

func TestANameBelongsToOneMachineAtATime(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		twin := wire.Hello{Node: "a", Instance: "another"}
		require.ErrorIs(t, f.ConnectNode(f.ctx, twin, "c2"), store.ErrConflict)
		require.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: "a"}, "c3"))
		require.NoError(t, f.DisconnectNode(f.ctx, "a", "c1"))
		assert.Equal(t, node.Ready, f.node().State, "the end of a replaced connection must not count")
		require.NoError(t, f.DisconnectNode(f.ctx, "a", "c3"))
		require.NoError(t, f.ConnectNode(f.ctx, twin, "c2"))
	})
}

func TestAReaderOfEventsSkipsNoneUnderConcurrentCommits(t *testing.T) {
	s, ctx := storetest.Open(t, storetest.URL(t)), t.Context()
	const writers, each = 6, 40
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range each {
				_, _, err := s.CreateJob(ctx, store.Submission{Owner: "ada", Storage: "/default", Spec: spec()})
				assert.NoError(t, err)
			}
		})
	}
	for last := int64(0); last < writers*each && !t.Failed(); {
		events, err := s.Events(ctx, "", last, 1000)
		assert.NoError(t, err)
		for _, event := range events {
			assert.Equal(t, last+1, event.ID)
			last = event.ID
		}
	}
	writing.Wait()
}

func TestOneLeaderAtATimeAndADeposedOneCannotWrite(t *testing.T) {
	url, ctx := storetest.URL(t), t.Context()
	first, second, admin := storetest.Open(t, url), storetest.Open(t, url), storetest.Connect(t, url)
	const locks = ` FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	j, _, err := first.CreateJob(ctx, store.Submission{Owner: "ada", Storage: "/default", Spec: spec()})
	require.NoError(t, err)
	err = first.Lead(ctx, 0, func(leader *store.Leader) error {
		elected := make(chan error)
		go func() { elected <- second.Lead(ctx, 0, func(*store.Leader) error { return nil }) }()
		testkit.Await(t, "the second to wait its turn", func() (waiting bool) {
			require.NoError(t, admin.QueryRow(ctx, `SELECT count(*) > 0`+locks+` AND NOT granted`).Scan(&waiting))
			return waiting
		})
		_, err := admin.Exec(ctx, `SELECT pg_terminate_backend(pid)`+locks+` AND granted`)
		require.NoError(t, err)
		require.NoError(t, <-elected)
		_, err = leader.Advance(ctx, j, j)
		return err
	})
	assert.True(t, store.Unavailable(err), "got %v", err)
}

func TestMigrations(t *testing.T) {
	url, ctx := storetest.EmptyURL(t), t.Context()
	admin := storetest.Connect(t, url)
	_, err := admin.Exec(ctx, `CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean); INSERT INTO schema_migrations VALUES (1, true)`)
	require.NoError(t, err)

	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			if s, err := store.Open(ctx, url); assert.NoError(t, err, "after a server was killed while migrating") {
				s.Close()
			}
		})
	}
	replicas.Wait()

	_, err = admin.Exec(ctx, `UPDATE schema_migrations SET version = 9999`)
	require.NoError(t, err)
	_, err = store.Open(ctx, url)
	assert.ErrorContains(t, err, "schema 9999, from a newer Rankyard")

	steps, _ := filepath.Glob("../migrations/*.sql")
	require.NotEmpty(t, steps)
	for _, step := range steps {
		content, err := os.ReadFile(step)
		require.NoError(t, err)
		assert.True(t, strings.HasSuffix(string(content), "\nUPDATE schema_migrations SET dirty = false;\n"), step)
	}
}
