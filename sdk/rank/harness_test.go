//go:build linux

package rank_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/dataplane"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The job has a node with two ranks, and one with a rank of each role.
var ranks = []roster.Rank{{Role: "train"}, {Role: "train", Rank: 1}, {Role: "train", Rank: 2, Node: 1}, {Role: "index", Node: 1}}

// job is real data planes, with a session for each rank.
type job struct {
	t        *testing.T
	ranks    []roster.Rank
	attempts []*checkpoint.Attempt
	ctx      context.Context
	planes   []*dataplane.Plane
	sessions []*rank.Session

	mu      sync.Mutex // guards the rest
	notices []string
	logged  []protocol.Metrics
}

func startJob(t *testing.T) *job { return startAttempt(t, ranks, 2, nil) }

// startAttempt keeps checkpoints if it is given a vault for each node.
func startAttempt(t *testing.T, ranks []roster.Rank, number int, vaults []vault) *job {
	return startNodes(t, 2, ranks, number, vaults)
}

func startNodes(t *testing.T, count int, ranks []roster.Rank, number int, vaults []vault) *job {
	j := &job{t: t, ranks: ranks}
	j.ctx = j.within(time.Minute)
	var nodes []roster.Node
	var listeners []net.Listener
	for node := range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		listeners, nodes = append(listeners, listener), append(nodes, roster.Node{Name: fmt.Sprint("box", node), Address: listener.Addr().String()})
	}
	for node, v := range vaults {
		nodes[node].Vault = v.address
	}
	for node, listener := range listeners {
		config := dataplane.Config{
			Roster: roster.Roster{Ranks: ranks, Nodes: nodes, Self: node}, Attempt: number, Secret: []byte("secret"), Listener: listener, Metrics: j.record,
		}
		if vaults != nil {
			config.Checkpoints = vaults[node].Begin(checkpoint.AttemptConfig{Number: number, Roster: config.Roster, Reporter: j})
			j.attempts = append(j.attempts, config.Checkpoints)
		}
		plane, err := dataplane.Start(config)
		require.NoError(t, err)
		j.planes = append(j.planes, plane)
		t.Cleanup(func() { _ = plane.Close() }) // a test may have closed it
	}
	for index := range ranks {
		env := j.environment(index)
		s, err := rank.Dial(j.ctx, env[protocol.AddressVariable], env[protocol.KeyVariable])
		require.NoError(t, err)
		j.sessions = append(j.sessions, s)
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
	}
	return j
}

func (j *job) environment(index int) map[string]string {
	return j.planes[j.ranks[index].Node].Environment(index)
}

func (j *job) record(_ roster.Rank, m protocol.Metrics) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.logged = append(j.logged, m)
}

func (j *job) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	j.t.Cleanup(cancel)
	return ctx
}

// each runs the same on all ranks at once, and wants no error.
func (j *job) each(run func(index int, s *rank.Session) error) {
	j.t.Helper()
	for index, err := range j.errors(run) {
		require.NoError(j.t, err, "rank %d", index)
	}
}

func (j *job) errors(run func(index int, s *rank.Session) error) []error {
	var running sync.WaitGroup
	errs := make([]error, len(j.sessions))
	for index, s := range j.sessions {
		running.Go(func() { errs[index] = run(index, s) })
	}
	running.Wait()
	return errs
}

// requireInStep checks that everyone's next call meets the others' next.
func (j *job) requireInStep() {
	j.t.Helper()
	j.each(func(index int, s *rank.Session) error {
		x := []int{index}
		err := rank.AllReduce(j.ctx, s.Everyone(), x, rank.Sum)
		assert.Equal(j.t, []int{6}, x)
		return err
	})
}

func (j *job) depart(index int) {
	assert.NoError(j.t, j.sessions[index].Close())
	j.planes[j.ranks[index].Node].Depart(index, "exited with 1", false)
}
