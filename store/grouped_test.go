package store_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/storetest"
)

const crowd = 40

func crowdNode(i int) string { return fmt.Sprintf("n%02d", i) }

func atOnce(count int, act func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { act(i) })
	}
	all.Wait()
}

// withCrowd has a second job, with a rank on each of many nodes.
func withCrowd(t *testing.T, test func(f fixture, first wire.Key)) {
	withPlacedJob(t, func(f fixture) {
		first, attempt := f.key, job.Attempt{Phase: job.PhasePreparing, Worlds: map[string]job.World{}, Placements: make([]job.Placement, crowd)}
		atOnce(crowd, func(i int) {
			name := crowdNode(i)
			assert.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: name, Facts: node.Facts{Address: name, Addresses: []string{name}}}, name))
			attempt.Placements[i] = job.Placement{Node: name, Shares: []job.Share{{Role: "r", NodeRank: i, FirstRank: i, Ranks: 1}}}
		})
		j, _, err := f.CreateJob(f.ctx, store.Submission{Owner: "ada", Spec: spec()})
		require.NoError(t, err)
		require.NoError(t, f.StartAttempt(f.ctx, j, attempt))
		f.key.Job = j.ID
		test(f, first)
	})
}

func TestNodesThatAskTogetherEachGetTheirOwnAssignment(t *testing.T) {
	withCrowd(t, func(f fixture, _ wire.Key) {
		eachAssignment := func(check func(i int, a wire.Assignment)) {
			atOnce(crowd, func(i int) {
				if desired, err := f.Desired(f.ctx, crowdNode(i)); assert.NoError(t, err) && assert.Len(t, desired.Assignments, 1) {
					check(i, desired.Assignments[0])
				}
			})
		}
		eachAssignment(func(i int, a wire.Assignment) {
			assert.Equal(t, []any{wire.Prepare, crowdNode(i), crowdNode(i), i}, []any{a.Goal, a.Node, a.Address, a.Shares[0].FirstRank})
			assert.Equal(t, i == 0, len(a.Peers) == crowd, "only the store's host needs all addresses")
		})

		f.advance(func(j *job.Job) { j.Latest().Phase = job.PhaseRunning })
		f.report(crowdNode(1), 1, job.StageStarted)
		require.NoError(t, f.LosePlacement(f.ctx, f.key.Job, 0, job.Failure{Node: crowdNode(2)}))
		eachAssignment(func(i int, a wire.Assignment) {
			assert.Equal(t, i == 2, a.Goal == wire.Kill)
			assert.Equal(t, i != 1 && i != 2, a.Mesh != nil && a.Mesh.Packed != nil, "only those that have yet to start need the mesh")
		})

		_, err := f.Desired(f.ctx, "stranger")
		assert.ErrorIs(t, err, store.ErrNotFound)
	})
}

func TestACrowdsLogsAreStoredOnceAndInOrderByTwoReplicas(t *testing.T) {
	withCrowd(t, func(f fixture, first wire.Key) {
		const batches = 3
		replicas := []*store.Store{f.Store, storetest.Open(t, f.url)}
		ship := func(replica *store.Store, name string, key wire.Key, rank int) {
			for n := range int64(batches) {
				stored, err := replica.AppendLogs(f.ctx, name, wire.Logs{
					Key: key, From: n, To: n + 1, Lines: []job.LogLine{{Rank: rank, Text: fmt.Sprint(n)}},
					Metrics: []job.Metrics{{Rank: rank, Step: n, Values: map[string]job.Number{"loss": 1}}},
				})
				assert.NoError(t, err)
				assert.Greater(t, stored.Offset, n)
				assert.NoError(t, replica.SaveReport(f.ctx, name, wire.Report{Key: key, Report: job.Report{Sequence: n + 1}}))
			}
		}
		atOnce(4*crowd, func(i int) { // each batch comes twice to each replica
			ship(replicas[i/crowd%2], crowdNode(i%crowd), f.key, i%crowd)
			ship(replicas[i/crowd%2], "a", first, 0)
		})

		for id, ranks := range map[string]int{f.key.Job: crowd, first.Job: 1} {
			lines, _, err := f.Logs(f.ctx, store.LogFilter{Job: id}, 0, 1000)
			require.NoError(t, err)
			written := make([]string, ranks)
			for i, line := range lines {
				assert.EqualValues(t, i+1, line.ID)
				written[line.Rank] += line.Text
			}
			assert.Equal(t, slices.Repeat([]string{"012"}, ranks), written)
			names, err := f.MetricNames(f.ctx, id, "", 10)
			require.NoError(t, err)
			assert.EqualValues(t, ranks*batches, names[0].Points)
		}
		for _, p := range f.job().Latest().Placements {
			assert.EqualValues(t, batches, p.Report.Sequence)
		}
	})
}

func TestABatchThatPostgresRefusesFailsNoOther(t *testing.T) {
	withCrowd(t, func(f fixture, _ wire.Key) {
		_, err := storetest.Connect(t, f.url).Exec(f.ctx, `ALTER TABLE log_lines ADD CHECK (rank % 10 <> 7)`)
		require.NoError(t, err)
		atOnce(crowd, func(i int) {
			_, err := f.AppendLogs(f.ctx, crowdNode(i), wire.Logs{Key: f.key, To: 1, Lines: []job.LogLine{{Rank: i}}})
			assert.Equal(t, i%10 == 7, err != nil, "node %d got %v", i, err)
		})
		assert.Len(t, f.log(), crowd-crowd/10)
	})
}

func TestACallerDoesNotWaitBeyondItsContextOrTheStoresEnd(t *testing.T) {
	s := storetest.Open(t, storetest.URL(t))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, s.DisconnectNode(ended, "a", "c1"), context.Canceled)
	s.Close()
	assert.ErrorContains(t, s.DisconnectNode(t.Context(), "a", "c1"), "closed")
}

func TestOnlyAChangeOfRanksIsAnEvent(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		started, exited := []job.Rank{{PID: 7}}, []job.Rank{{PID: 7, Exit: &job.Exit{}}}
		var counts []int
		for i, ranks := range [][]job.Rank{nil, started, started, exited} {
			require.NoError(t, f.SaveReport(f.ctx, "a", wire.Report{Key: f.key, Report: job.Report{Sequence: int64(i + 1), Ranks: ranks}}))
			events, err := f.Events(f.ctx, f.key.Job, 0, 100)
			require.NoError(t, err)
			counts = append(counts, len(slices.DeleteFunc(events, func(e store.Event) bool { return e.Type != "ranks.changed" || e.Node != "a" })))
		}
		assert.Equal(t, []int{0, 1, 1, 2}, counts)
	})
}

func TestTheWorkerSleepsThroughTheFirstOfManyNodesToPrepare(t *testing.T) {
	withCrowd(t, func(f fixture, _ wire.Key) {
		listener := storetest.Connect(t, f.url)
		_, err := listener.Exec(f.ctx, `LISTEN rankyard`)
		require.NoError(t, err)
		wakes := func(i int, report job.Report) (woken bool) {
			report.Sequence = 1
			require.NoError(t, f.SaveReport(f.ctx, crowdNode(i), wire.Report{Key: f.key, Report: report}))
			_, err := listener.Exec(f.ctx, `NOTIFY rankyard, 'done'`) // notices come in commit order
			require.NoError(t, err)
			for {
				notice, err := listener.WaitForNotification(f.ctx)
				require.NoError(t, err)
				if notice.Payload == "done" {
					return woken
				}
				woken = woken || notice.Payload == string(store.TopicWorker)
			}
		}
		assert.False(t, wakes(0, job.Report{Stage: job.StagePrepared}))
		assert.True(t, wakes(1, job.Report{Stage: job.StagePrepared, Failure: &job.Failure{}}))
		for i := 2; i < crowd-1; i++ {
			wakes(i, job.Report{Stage: job.StagePrepared})
		}
		assert.True(t, wakes(crowd-1, job.Report{Stage: job.StagePrepared}))
	})
}
