//go:build linux

package cache_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/cache"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/bundle"
	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

type fixture struct {
	cache.Cache
	t        *testing.T
	assigned []wire.Assignment
}

func newFixture(t *testing.T, limits cache.Limits) *fixture {
	f := &fixture{t: t}
	f.Cache = cache.Cache{Node: nodedir.Node(t.TempDir()), Limits: limits, Unless: func(needs func(wire.Assignment) bool, act func()) bool {
		if slices.ContainsFunc(f.assigned, needs) {
			return false
		}
		act()
		return true
	}}
	return f
}

// write makes files of ten bytes, and dates them and their folders back.
func (f *fixture) write(age time.Duration, names ...string) {
	for _, name := range names {
		testkit.WriteFiles(f.t, string(f.Node), map[string]string{name: "0123456789"})
		for ; name != "."; name = filepath.Dir(name) {
			require.NoError(f.t, os.Chtimes(filepath.Join(string(f.Node), name), time.Time{}, time.Now().Add(-age)))
		}
	}
}

func (f *fixture) files(folder string) (names []string) {
	require.NoError(f.t, fs.WalkDir(os.DirFS(string(f.Node)), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestTheLongestUnusedBundlesGoFirst(t *testing.T) {
	f := newFixture(t, cache.Limits{Bytes: 30, Age: 9 * days.Day})
	for i, name := range []string{"new", "old", "older", "reused", "running"} {
		f.write(time.Duration(i+1)*days.Day, "bundles/"+name)
	}
	f.assigned = []wire.Assignment{{Spec: job.Spec{Bundle: "running"}}}
	require.NoError(t, f.Use("origin", "reused"))
	require.NoError(t, f.Trim(time.Now()))
	assert.Equal(t, []string{"bundles/new", "bundles/reused", "bundles/running"}, f.files("bundles"))
	require.NoError(t, f.Trim(time.Now().Add(8*days.Day+time.Hour)))
	assert.Equal(t, []string{"bundles/reused", "bundles/running"}, f.files("bundles"))

	f.Age = 0
	require.NoError(t, f.Trim(time.Now().Add(999*days.Day)))
	assert.Len(t, f.files("bundles"), 2)
}

func TestABundlesContentsLastAsLongAsAFolderThatWasMadeFromIt(t *testing.T) {
	f, code, packed := newFixture(t, cache.Limits{}), t.TempDir(), new(bytes.Buffer)
	testkit.WriteFiles(t, code, map[string]string{"lib/train.py": "pass"})
	listing, err := bundle.List(code)
	require.NoError(t, err)
	digest, err := listing.Pack(packed)
	require.NoError(t, err)
	testkit.WriteFiles(t, string(f.Node), map[string]string{"bundles/" + digest: packed.String()})
	want, err := bundle.Contents(packed)
	require.NoError(t, err)
	for _, origin := range []string{"one", "two", "two"} {
		require.NoError(t, f.Use(origin, digest))
		f.write(0, "jobs/"+origin+"/result")
	}
	require.NoError(t, f.Trim(time.Now()))
	require.Empty(t, f.files("bundles"))
	for _, origin := range []string{"one", "two"} {
		contents, err := cache.Contents(f.Node, digest)
		require.NoError(t, err)
		assert.Equal(t, want, contents)
		require.NoError(t, os.RemoveAll(f.Node.JobFolder(origin)))
		require.NoError(t, f.Sweep(time.Now()))
	}
	assert.Empty(t, f.files("."))
}

func TestSweepingTakesOnlyLeftovers(t *testing.T) {
	f := newFixture(t, cache.Limits{Age: days.Day})
	kept := []string{"jobs/done/.new-1", "jobs/done/bundles/x", "setups/done", "storage/.new-1", "storage/jobs/gone/data"}
	whileItRuns := []string{"jobs/.unpacking-runs/train.py", "sdk/build/rankyard.py", "setups/in-place"}
	f.write(2*days.Day, slices.Concat(kept, whileItRuns)...)
	f.write(2*days.Day, "bundles/.new-1", "sdk/.unpacking-1/rankyard.py", "jobs/.unpacking-crashed/train.py", "setups/gone")
	recent := []string{"bundles/.new-2", "sdk/newest/rankyard.py", "setups/recent"}
	f.write(0, recent...)

	f.assigned = []wire.Assignment{{Key: wire.Key{Job: "runs"}, Origin: "in-place"}}
	require.NoError(t, f.Sweep(time.Now()))
	require.NoError(t, f.Trim(time.Now()))
	assert.ElementsMatch(t, slices.Concat(kept, recent, whileItRuns), f.files("."))
	f.assigned = nil
	require.NoError(t, f.Sweep(time.Now()))
	assert.ElementsMatch(t, slices.Concat(kept, recent), f.files("."))
}
