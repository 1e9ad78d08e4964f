//go:build linux

package rank_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
)

// saveAndFail has an attempt make one save to storage and one to memory.
func saveAndFail(t *testing.T, toStorage, toMemory int64) (*job, []vault, rank.CheckpointOptions) {
	vaults, options := startVaults(t), rank.CheckpointOptions{Path: t.TempDir(), Every: toStorage, MemoryEvery: toMemory, RetryFor: time.Nanosecond}
	j := startAttempt(t, trainers(3), 0, vaults)
	train(j, openModels(j, options), max(toStorage, toMemory), toStorage, toMemory)
	j.end(false)
	return j, vaults, options
}

// replace has the vaults leave as their runners would, each as soon as it may.
func (j *job) replace(vaults ...vault) {
	var leaving sync.WaitGroup
	for _, v := range vaults {
		leaving.Go(func() {
			v.Preserve(0, j)
			assert.NoError(j.t, v.Close())
		})
	}
	leaving.Wait()
}

func TestReplacedVaultsStoreWhatOnlyMemoryHas(t *testing.T) {
	for name, leave := range map[string]func(j *job, lead, other vault){
		"together":        func(j *job, lead, other vault) { j.replace(lead, other) },
		"the lead first":  func(j *job, lead, other vault) { j.replace(lead); j.replace(other) },
		"the other first": func(j *job, lead, other vault) { j.replace(other); j.replace(lead) },
		"the lead dead":   func(j *job, lead, other vault) { _ = lead.Close(); j.replace(other) },
		"the other dead":  func(j *job, lead, other vault) { _ = other.Close(); j.replace(lead) },
	} {
		t.Run(name, func(t *testing.T) {
			j, vaults, options := saveAndFail(t, 2, 3)
			leave(j, vaults[0], vaults[1])
			assert.Empty(t, j.noticed())
			manifests, _ := filepath.Glob(filepath.Join(options.Path, "snapshot/*/*.manifest.json"))
			assert.Len(t, manifests, 1)
			next := startAttempt(t, trainers(2), 0, startVaults(t))
			options.ReadOnly = true
			resume(next, openModels(next, options), 3)
		})
	}
}

func TestReplacedVaultsStoreNothingOlderThanStorageHas(t *testing.T) {
	j, vaults, options := saveAndFail(t, 4, 3)
	j.replace(vaults...)
	assert.NoDirExists(t, filepath.Join(options.Path, "snapshot"))
}

func TestReplacedVaultsSayWhatTheyCouldNotStore(t *testing.T) {
	j, vaults, options := saveAndFail(t, 2, 3)
	require.NoError(t, os.WriteFile(filepath.Join(options.Path, "snapshot"), []byte("in the way"), 0o600))
	j.replace(vaults...)
	assert.Contains(t, j.noticed(), "WARNING: the newest save in memory could not be stored")
}
