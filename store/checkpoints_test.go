package store_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func save(step int64, kind job.CheckpointKind, state job.CheckpointState, nodes ...string) job.Checkpoint {
	return job.Checkpoint{
		ID: fmt.Sprintf("1-%03d", step), State: state, Step: step, Kind: kind, Role: "r",
		Folder: "/ckpt", Path: fmt.Sprint("/ckpt/", step), Nodes: nodes, At: time.Unix(1e9+step, 0),
	}
}

// spool appends to node a's spool, wherever that stands.
func (f fixture) spool(folders []job.Folder, records ...job.Checkpoint) {
	from := f.appendLogs(-1, -1, false).Offset
	stored, err := f.AppendLogs(f.ctx, "a", wire.Logs{Key: f.key, From: from, To: from + 1, Checkpoints: records, Folders: folders})
	require.NoError(f.t, err)
	require.Equal(f.t, from+1, stored.Offset)
}

func (f fixture) registry() (rows []string) {
	checkpoints, err := f.Checkpoints(f.ctx, store.CheckpointFilter{Job: f.key.Job, WithDeleted: true})
	require.NoError(f.t, err)
	for _, c := range checkpoints {
		rows = append(rows, fmt.Sprint(c.Step, " ", c.State))
	}
	return rows
}

func (f fixture) checkpointEvents() (types []string) {
	events, err := f.Events(f.ctx, f.key.Job, 0, 100)
	require.NoError(f.t, err)
	for _, event := range events {
		if state, ok := strings.CutPrefix(event.Type, "checkpoint."); ok {
			types = append(types, state)
		}
	}
	return types
}

func (f fixture) advance(step func(*job.Job)) {
	after := f.job()
	step(&after)
	_, err := f.Advance(f.ctx, f.job(), after)
	require.NoError(f.t, err)
}

func TestRecordsMayComeInAnyOrder(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		f.spool(nil, save(1, job.Numbered, job.CheckpointDurable), save(1, job.Numbered, job.CheckpointStaged),
			save(2, job.Numbered, job.CheckpointFailed),
			job.Checkpoint{ID: "1-003", State: job.CheckpointDeleted},
			job.Checkpoint{ID: "1-004", State: job.CheckpointDamaged, Error: "a bad checksum"},
			job.Checkpoint{ID: "1-005", State: job.CheckpointDeleted},
			save(6, job.InMemory, job.CheckpointStaged), save(7, job.InMemory, job.CheckpointStaged))
		assert.Equal(t, []string{"7 staged", "6 staged", "2 failed", "1 durable"}, f.registry())
		durable, failed, err := f.LatestSaves(f.ctx, f.key.Job)
		require.NoError(t, err)
		assert.Equal(t, []int64{1, 2}, []int64{durable.Step, failed.Step})

		f.spool(nil, save(3, job.Snapshot, job.CheckpointDurable),
			save(4, job.Numbered, job.CheckpointStaged), save(4, job.Numbered, job.CheckpointDurable, "a"),
			save(5, job.InMemory, job.CheckpointStaged), job.Checkpoint{ID: "1-006", State: job.CheckpointDeleted},
			save(8, job.Numbered, job.CheckpointStaged))
		assert.Equal(t, []string{"8 staged", "7 staged", "4 damaged", "3 deleted", "2 failed", "1 durable"}, f.registry())
		damaged, err := f.Checkpoint(f.ctx, "1-004")
		require.NoError(t, err)
		assert.Equal(t, []any{"a bad checksum", []string{"a"}}, []any{damaged.Error, damaged.Nodes})
		_, failed, err = f.LatestSaves(f.ctx, f.key.Job)
		require.NoError(t, err)
		assert.Nil(t, failed, "later saves were committed")

		f.advance(func(j *job.Job) { j.State = job.Failed })
		f.spool(nil, save(9, job.InMemory, job.CheckpointStaged))
		assert.Equal(t, []string{"8 failed", "4 damaged", "3 deleted", "2 failed", "1 durable"}, f.registry())
		assert.Equal(t, []string{"durable", "failed", "deleted", "damaged", "failed"}, f.checkpointEvents())
	})
}

func TestARepeatedRecordLosesNothingAndIsAnnouncedOnce(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		written := func(step int64) job.Checkpoint {
			record := save(step, job.Numbered, job.CheckpointDurable, "a", "b")
			record.Blocked, record.Durable = time.Millisecond, time.Second
			return record
		}
		found := func(step int64) job.Checkpoint { return save(step, job.Numbered, job.CheckpointDurable, "b") }
		f.spool(nil, written(1), written(1), found(1), found(2), written(2))
		for _, want := range []job.Checkpoint{written(1), written(2)} {
			got, err := f.Checkpoint(f.ctx, want.ID)
			require.NoError(t, err)
			assert.Equal(t, []any{want.Nodes, want.Blocked, want.Durable}, []any{got.Nodes, got.Blocked, got.Durable}, want.ID)
		}
		assert.Equal(t, []string{"durable", "durable"}, f.checkpointEvents())

		staged := save(3, job.Numbered, job.CheckpointStaged)
		staged.Attempt, staged.Blocked = 4, time.Millisecond
		f.spool(nil, staged, found(3))
		got, err := f.Checkpoint(f.ctx, staged.ID)
		require.NoError(t, err)
		assert.Equal(t, []any{job.CheckpointDurable, 4, time.Millisecond}, []any{got.State, got.Attempt, got.Blocked})
	})
}

func TestNoRecordWedgesItsBatch(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		odd := "\x00\xff"
		for range 500 {
			odd += rand.Text()
		}
		f.spool([]job.Folder{{Path: odd, Nodes: []string{odd, odd}}, {}},
			job.Checkpoint{}, job.Checkpoint{ID: "x", State: "melted"},
			job.Checkpoint{
				ID: odd, State: job.CheckpointFailed, Kind: job.CheckpointKind(odd), Role: odd, Folder: odd, Path: odd, Error: odd,
				Nodes: []string{odd}, Attempt: math.MaxInt, Ranks: math.MinInt, Blocked: math.MaxInt64,
			})
		assert.Equal(t, []string{"0 failed"}, f.registry())
	})
}

func TestOrdersReachTheNodes(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		require.ErrorIs(t, f.OrderSave(f.ctx, f.key.Job, "bob"), store.ErrConflict)
		report := job.Report{Sequence: 1, Stage: job.StagePrepared, MeshAddress: "a:1", VaultAddress: "a:2"}
		require.NoError(t, f.SaveReport(f.ctx, "a", wire.Report{Key: f.key, Report: report}))
		f.advance(func(j *job.Job) { j.Latest().Phase = job.PhaseRunning })
		f.spool(nil, save(1, job.Numbered, job.CheckpointDurable))
		a := f.desired().Assignments[0]
		assert.Equal(t, []any{"ada", "/default", wire.Orders{}}, []any{a.Owner, a.Storage, a.Orders})
		assert.Equal(t, wire.PackNodes([]wire.MeshNode{{Name: "a", Address: "a:1", Vault: "a:2", Shares: a.Shares}}), a.Mesh.Packed)
		assert.NotContains(t, []string{"", a.Mesh.Secret}, a.Secret)

		for _, order := range []func() error{
			func() error { return f.OrderSave(f.ctx, f.key.Job, "bob") },
			func() error { return f.StopJob(f.ctx, f.key.Job, "bob") },
			func() error { return f.CancelJob(f.ctx, f.key.Job, "bob") },
			func() error { _, err := f.SetPinned(f.ctx, "1-001", true); return err },
		} {
			before := f.desired().Revision
			require.NoError(t, order())
			assert.Greater(t, f.desired().Revision, before)
		}
		assert.Equal(t, wire.Orders{Saves: 1, Stop: true, Cancel: true, Pinned: []string{"1-001"}}, f.desired().Assignments[0].Orders)
		assert.True(t, f.job().Latest().StopOrdered)
	})
}

func TestAFlushingAttemptHoldsNoSlotsOnceItHasEnded(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		f.report("a", 1, job.StageFlushing)
		assert.Equal(t, 1, f.node().FreeSlots())
		f.advance(func(j *job.Job) { j.Latest().Phase = job.PhaseEnded })
		require.NoError(t, f.LoseNode(f.ctx, f.node(), time.Second))
		assert.Empty(t, f.node().Holds)
		assert.Len(t, f.desired().Assignments, 1)
	})
}

func TestKeepers(t *testing.T) {
	withPlacedJob(t, func(f fixture) {
		key := []byte("key")
		require.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: "a", FilesAddress: "a:9", FilesKey: key}, "c2"))
		require.NoError(t, f.ConnectNode(f.ctx, wire.Hello{Node: "b", FilesAddress: "b:9", FilesKey: key}, "c3"))
		require.NoError(t, f.DisconnectNode(f.ctx, "b", "c3"))
		f.spool([]job.Folder{{Path: "/ckpt", Nodes: []string{"a"}}, {Path: "/shared"}})
		assert.False(t, f.desired().Assignments[0].OthersKeepFolders)
		f.spool(nil, save(1, job.Numbered, job.CheckpointDurable, "a", "b"), save(2, job.Numbered, job.CheckpointDurable, "a"),
			save(3, job.Numbered, job.CheckpointDeleted, "c"), save(4, job.InMemory, job.CheckpointStaged, "d"))
		assert.True(t, f.desired().Assignments[0].OthersKeepFolders)

		for path, newestOnA := range map[string]string{"/ckpt": "1-002", "/ckpt/1": "1-001"} {
			keepers, err := f.Keepers(f.ctx, path)
			require.NoError(t, err)
			assert.Equal(t, []wire.Keeper{
				{Node: "a", Address: "a:9", Ticket: wire.Ticket(key, path), Newest: newestOnA}, {Node: "b", Newest: "1-001"},
			}, keepers, path)
		}
		for _, path := range []string{"/ckpt2", "/ck", "/shared", "/"} {
			keepers, err := f.Keepers(f.ctx, path)
			require.NoError(t, err)
			assert.Empty(t, keepers, path)
		}
	})
}
