//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/testkit"
)

const drillScript = "checkpoint_faults.py"

func newDrillUser(t *testing.T) user {
	t.Parallel()
	return newLoneDrillUser(t)
}

// newLoneDrillUser is for a test with so many jobs that beside another, agents would miss the server's deadlines.
func newLoneDrillUser(t *testing.T) user {
	script, err := os.ReadFile(testdata(drillScript))
	require.NoError(t, err)
	return newLoneUser(t, map[string]string{drillScript: string(script)}).with("OPENBLAS_NUM_THREADS=1")
}

func (u user) withS3() (user, *storagetest.S3) {
	s3 := storagetest.StartS3(u.t)
	for name, value := range s3.Variables() {
		u = u.with(name + "=" + value)
	}
	return u, s3
}

// sideBySide runs subtests on one cluster. They mostly wait, so unlike parallel ones, they do not queue for a core.
func (u user) sideBySide(cases map[string]func(user)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() {
			u.t.Run(name, func(t *testing.T) {
				own := u
				own.t = t
				test(own)
			})
		})
	}
	running.Wait()
}

// drill is a job that runs statements with the helpers of drillScript.
type drill struct {
	user
	id, signals string
}

func (u user) newDrill() drill { return drill{user: u, signals: u.t.TempDir()} }

func (u user) drill(flags, statements string) drill {
	u.t.Helper()
	return u.newDrill().submitted(slices.Concat(strings.Fields(flags), []string{drillScript}), statements)
}

func (d drill) submitted(command []string, statements string) drill {
	d.t.Helper()
	d.id = strings.TrimSpace(d.ok(slices.Concat([]string{"run", "--detach"}, command, []string{d.signals, statements})...))
	d.t.Cleanup(func() {
		if d.t.Failed() {
			shown, logs := d.start("show", d.id).wait(), d.start("logs", d.id).wait()
			d.t.Logf("%s\n%s%s%s", statements, shown.stdout, logs.stdout, logs.stderr)
		}
	})
	return d
}

// proceed ends the ranks' pause of that name.
func (d drill) proceed(name string) { testkit.WriteFiles(d.t, d.signals, map[string]string{name: ""}) }

// told waits for what a rank tells under a name.
func (d drill) told(name string, rank int) string {
	d.t.Helper()
	var content []byte
	looks := 0
	testkit.Await(d.t, fmt.Sprint("rank ", rank, " to tell ", name), func() bool {
		looks++
		ended := looks%40 == 0 && d.job(d.id).State.Ended()
		content, _ = os.ReadFile(filepath.Join(d.signals, fmt.Sprint(name, rank)))
		require.True(d.t, len(content) > 0 || !ended, "the job ended before rank %d told %s", rank, name)
		return len(content) > 0
	})
	return strings.TrimSpace(string(content))
}

// bothTold is told for two ranks, which must agree.
func (d drill) bothTold(name string) string {
	d.t.Helper()
	assert.Equal(d.t, d.told(name, 0), d.told(name, 1))
	return d.told(name, 0)
}

func (d drill) pids(rank int) (process, runner int) {
	_, err := fmt.Sscan(d.told("pids", rank), &process, &runner)
	require.NoError(d.t, err)
	return process, runner
}

// ends waits for the job to end in a state.
func (d drill) ends(state client.JobState) client.Job {
	d.t.Helper()
	d.start("wait", d.id).wait()
	j := d.job(d.id)
	require.Equal(d.t, state, j.State, j.Reason)
	return j
}

func (d drill) succeeds() drill {
	d.t.Helper()
	d.ends(client.JobStateSucceeded)
	return d
}

func (d drill) log() string {
	r := d.start("logs", d.id).wait()
	return r.stdout + r.stderr
}

// registry returns "STEP STATE" for each of the job's saves, newest first.
func (d drill) registry() (rows []string) {
	for _, c := range fromJSON[[]client.Checkpoint](d.user, "checkpoints", "list", d.id) {
		rows = append(rows, fmt.Sprint(c.Step, " ", c.State))
	}
	return rows
}

func (d drill) awaitRegistry(rows ...string) {
	d.t.Helper()
	testkit.Await(d.t, fmt.Sprint("the registry to have ", rows), func() bool { return slices.Equal(d.registry(), rows) })
}

// drillFolder is a folder for checkpoints, which also has files of a user's that must never change.
type drillFolder struct {
	storage.Store
	t    *testing.T
	path string
}

func (u user) folderAt(path string) drillFolder {
	at, err := storage.Parse(path)
	require.NoError(u.t, err)
	variables := map[string]string{}
	for _, pair := range u.env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	store, err := at.Open(storage.Environment{Variables: variables})
	require.NoError(u.t, err)
	foreign := []string{"notes.txt", "1/model.safetensors", "2/manifest.json"}
	for _, name := range foreign {
		require.NoError(u.t, store.Put(u.t.Context(), name, storage.Bytes(name)))
	}
	u.t.Cleanup(func() {
		for _, name := range foreign {
			content, err := store.Get(context.Background(), name)
			assert.NoError(u.t, err)
			assert.Equal(u.t, name, string(content))
		}
	})
	return drillFolder{store, u.t, path}
}

func (u user) localFolder() drillFolder { return u.folderAt(u.t.TempDir()) }

// in puts the folder, as a Python string, in the place of FOLDER.
func (f drillFolder) in(statements string) string {
	return strings.ReplaceAll(statements, "FOLDER", strconv.Quote(f.path))
}

// saves returns the folders that have saves, newest first, with "?" after one that has no manifest.
func (f drillFolder) saves() (dirs []string) {
	all, err := stored.List(f.t.Context(), []stored.Place{{Store: f.Store}})
	require.NoError(f.t, err)
	for _, found := range all {
		if dirs = append(dirs, found.Dir); !found.Committed() {
			dirs[len(dirs)-1] += "?"
		}
	}
	return dirs
}
