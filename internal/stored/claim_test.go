package stored_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/stored"
)

const (
	shortBeat = 20 * time.Millisecond
	// One who must see that an owner lives waits longer, so that a busy machine does not kill the owner.
	patientBeat = 2 * time.Second
)

func claimant(job string, attempt int, beat time.Duration) *stored.Claim {
	return &stored.Claim{Owner: stored.Owner{Job: job, Attempt: attempt, Role: "train"}, Beat: beat}
}

func acquire(t *testing.T, c *stored.Claim, places ...stored.Place) *stored.Claim {
	require.NoError(t, c.Acquire(t.Context(), places, stored.Terms{}))
	return c
}

func hold(t *testing.T, c stored.Claim, place stored.Place) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var holding sync.WaitGroup
	c.Beat = shortBeat
	holding.Go(func() { c.Hold(ctx, place) })
	stop = func() {
		cancel()
		holding.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestClaims(t *testing.T) {
	t.Run("disk", func(t *testing.T) { testClaims(t, onDisk, true) })
	t.Run("S3", func(t *testing.T) {
		server := storagetest.StartS3(t)
		t.Run("honouring conditions", func(t *testing.T) { testClaims(t, inS3(server), true) })
		server.IgnoreConditions()
		t.Run("ignoring conditions", func(t *testing.T) { testClaims(t, inS3(server), false) })
	})
}

func testClaims(t *testing.T, newPlace newPlace, exclusive bool) {
	run := func(name string, test func(*testing.T, []stored.Place)) {
		t.Run(name, func(t *testing.T) { test(t, []stored.Place{newPlace(t)}) })
	}
	run("one of racing jobs is left", func(t *testing.T, places []stored.Place) {
		claims, failures := make([]*stored.Claim, 6), make([]error, 6)
		var racing sync.WaitGroup
		for i := range claims {
			claims[i] = claimant(fmt.Sprint("job-", i), 0, patientBeat)
			racing.Go(func() {
				if failures[i] = claims[i].Acquire(t.Context(), places, stored.Terms{}); failures[i] == nil {
					hold(t, *claims[i], places[0])
				}
			})
		}
		racing.Wait()
		var admitted, left int
		for i, c := range claims {
			if failures[i] == nil {
				admitted++
			}
			if c.Check(t.Context(), places) == nil {
				left++
				assert.NoError(t, failures[i])
			}
		}
		assert.Equal(t, 1, left)
		assert.True(t, admitted == 1 || !exclusive, "%d were admitted", admitted)
	})
	run("a live job is refused until it lets go", func(t *testing.T, places []stored.Place) {
		first := acquire(t, claimant("first", 0, shortBeat), places...)
		stop := hold(t, *first, places[0])
		err := claimant("second", 0, patientBeat).Acquire(t.Context(), places, stored.Terms{})
		require.ErrorContains(t, err, "the job first is running")
		require.NoError(t, first.Check(t.Context(), places))

		stop()
		require.NoError(t, first.Release(t.Context(), places[0]))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, claimant("second", 0, time.Hour).Acquire(ctx, places, stored.Terms{}))
	})
	run("a dead job is followed and fenced", func(t *testing.T, places []stored.Place) {
		dead, next := acquire(t, claimant("dead", 0, shortBeat), places...), claimant("next", 0, shortBeat)
		var notice string
		require.NoError(t, next.Acquire(t.Context(), places, stored.Terms{Notify: func(text string) { notice = text }}))
		assert.Contains(t, notice, "the job dead never let go")
		assert.Greater(t, next.Epoch, dead.Epoch)
		assert.Empty(t, next.Former)
		assert.ErrorIs(t, dead.Check(t.Context(), places), stored.ErrReplaced)
		assert.ErrorIs(t, dead.Acquire(t.Context(), places, stored.Terms{Continue: true}), stored.ErrReplaced)
		assert.NoError(t, next.Check(t.Context(), places))
	})
	run("a later attempt replaces a live one", func(t *testing.T, places []stored.Place) {
		old := acquire(t, claimant("job", 0, shortBeat), places...)
		hold(t, *old, places[0])
		later := acquire(t, claimant("job", 1, time.Hour), places...)
		assert.Equal(t, []stored.Owner{old.Owner}, later.Former)
		assert.ErrorIs(t, old.Check(t.Context(), places), stored.ErrReplaced)
		assert.ErrorIs(t, old.Acquire(t.Context(), places, stored.Terms{}), stored.ErrReplaced)

		other := claimant("job", 1, shortBeat)
		other.Role = "index"
		assert.ErrorContains(t, other.Acquire(t.Context(), places, stored.Terms{}), "a folder of its own")
		assert.NoError(t, later.Check(t.Context(), places))
	})
	run("a damaged record is followed", func(t *testing.T, places []stored.Place) {
		require.NoError(t, places[0].Store.Put(t.Context(), "owner/000004", storage.Bytes("{")))
		assert.EqualValues(t, 5, acquire(t, claimant("job", 0, shortBeat), places...).Epoch)
	})
}

func TestAClaimSpansPlaces(t *testing.T) {
	home, mirror, added := onDisk(t), onDisk(t), onDisk(t)
	old := acquire(t, claimant("job", 0, shortBeat), mirror)
	c := claimant("job", 1, shortBeat)
	require.NoError(t, c.Acquire(t.Context(), []stored.Place{home, mirror, home}, stored.Terms{After: 6}))
	assert.EqualValues(t, 7, c.Epoch)
	require.NoError(t, c.Check(t.Context(), []stored.Place{home, mirror, added}))
	for _, place := range []stored.Place{home, mirror, added} {
		assert.ErrorIs(t, old.Check(t.Context(), []stored.Place{place}), stored.ErrReplaced)
	}
}

func TestAcquireDoesNotSpinOnANameThatIsNoRecord(t *testing.T) {
	place := onDisk(t)
	require.NoError(t, os.MkdirAll(place.Describe("owner/000001"), 0o755))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	assert.ErrorIs(t, claimant("job", 0, shortBeat).Acquire(ctx, []stored.Place{place}, stored.Terms{}), os.ErrExist)
}
