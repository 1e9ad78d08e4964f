//go:build linux

package rank_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/roster"
	records "github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
)

type vault struct {
	*checkpoint.Vault
	address string
}

// startVaults starts a new job's, one for each node.
func startVaults(t *testing.T) (vaults []vault) {
	id := fmt.Sprint(records.NewID())
	for node := range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		self := stored.Peer{Node: fmt.Sprint("box", node), Address: listener.Addr().String()}
		v := checkpoint.Start(checkpoint.Config{Job: id, Self: self, Secret: []byte("secret"), Listener: listener, NodeStorage: t.TempDir()})
		vaults = append(vaults, vault{v, self.Address})
		t.Cleanup(func() { assert.NoError(t, v.Close()) })
	}
	return vaults
}

// trainers returns one role's ranks, the last of which is on the second node.
func trainers(size int) (ranks []roster.Rank) {
	for rank := range size {
		ranks = append(ranks, roster.Rank{Role: "train", Rank: rank, Node: rank / (size - 1)})
	}
	return ranks
}

// end does what runners do once an attempt's ranks are gone.
func (j *job) end(done bool) {
	for _, s := range j.sessions {
		assert.NoError(j.t, s.Close())
	}
	var flushing sync.WaitGroup
	for node, attempt := range j.attempts {
		_ = j.planes[node].Close()
		flushing.Go(func() { assert.NoError(j.t, attempt.Flush(done)) })
	}
	flushing.Wait()
}

func (j *job) Notice(_, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.notices = append(j.notices, text)
}

func (j *job) noticed() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.notices, "\n")
}

func (*job) Record(records.Checkpoint) {}
func (*job) Claimed(records.Folder)    {}
func (*job) Saving(string)             {}
func (*job) Halted()                   {}
func (*job) Yielded()                  {}
