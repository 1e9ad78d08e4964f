//go:build linux

package runner

import (
	"errors"
	"fmt"
	"time"

	"github.com/rankyard/rankyard/agents/dataplane"
	"github.com/rankyard/rankyard/agents/index"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/shuffle"
	"github.com/rankyard/rankyard/agents/tensor"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// listenForPeers is part of preparing, so every runner listens before any rank can need it.
func (a *attempt) listenForPeers() (err error) {
	if a.meshListener, a.report.MeshAddress, err = a.listen(); err == nil {
		a.held = append(a.held, a.meshListener)
	}
	return err
}

// firstIndex returns where a role's ranks begin among all roles'.
func (a *attempt) firstIndex(role string) (first int) {
	for _, earlier := range a.Spec.Roles {
		if earlier.Name == role {
			break
		}
		first += a.Worlds[earlier.Name].Size
	}
	return first
}

func (a *attempt) startDataPlane(mesh *wire.Mesh) (err error) {
	if mesh == nil {
		return errors.New("the server did not say where the other runners are")
	}
	var r roster.Roster
	for _, world := range a.Worlds {
		r.Ranks = append(r.Ranks, make([]roster.Rank, world.Size)...)
	}
	for number, node := range mesh.Nodes {
		if r.Nodes = append(r.Nodes, roster.Node{Name: node.Name, Address: node.Address, Vault: node.Vault}); node.Name == a.Node {
			r.Self = number
		}
		for _, share := range node.Shares {
			for rank := share.FirstRank; rank < share.FirstRank+share.Ranks; rank++ {
				r.Ranks[a.firstIndex(share.Role)+rank] = roster.Rank{Role: share.Role, Rank: rank, Node: number}
			}
		}
	}
	if err := a.beginCheckpoints(r); err != nil {
		return err
	}
	a.watchEventFiles()
	a.plane, err = dataplane.Start(dataplane.Config{
		Roster: r, Attempt: a.Attempt, Secret: []byte(mesh.Secret), Key: a.keyFor(mesh.Secret), Listener: a.meshListener,
		Checkpoints: a.checkpoints, Metrics: a.spoolMetrics, Progress: stepsOf{a},
		Shuffles: shuffle.Config{
			SpillDir: string(a.node), NodeStorage: a.node.Storage(),
			Report: func(progress job.Shuffle) { _ = a.spool.AppendShuffle(progress) }, // on a full disk, the ranks' logs say so
		},
		Tensors: tensor.Config{NodeStorage: a.node.Storage(), Report: func(shard job.TensorShard) { _ = a.spool.AppendTensor(shard) }},
		Indexes: index.Config{Report: func(version job.IndexVersion) { _ = a.spool.AppendIndexVersion(version) }},
	})
	if err == nil {
		a.held = append(a.held, a.plane)
	}
	return err
}

func (a *attempt) spoolMetrics(rank roster.Rank, logged protocol.Metrics) {
	record := job.Metrics{Role: rank.Role, Rank: rank.Rank, Step: logged.Step, At: time.Now(), Values: map[string]job.Number{}}
	for name, value := range logged.Values {
		record.Values[job.UsersMetricName(name)] = job.Number(value)
	}
	a.eventFiles.Logged(record)
	_, _ = a.spool.AppendMetrics([]job.Metrics{record}) // on a full disk, the ranks' logs say so
}

// stepsOf is an attempt's dataplane.Progress. Only ranks call it, so the tracker is there.
type stepsOf struct{ *attempt }

func (s stepsOf) Step(rank int, step int64)              { s.progress.Load().Step(rank, step, time.Now()) }
func (s stepsOf) Saving(rank int, blocked time.Duration) { s.progress.Load().Saving(rank, blocked) }

// departure completes "rank 1 …".
func departure(exit *job.Exit) string {
	switch {
	case exit.Code == 0:
		return "has exited"
	case exit.Exception != "":
		return "has died of " + exit.Exception
	case exit.Signal != "":
		return "was killed by " + exit.Signal
	default:
		return fmt.Sprintf("has exited with code %d", exit.Code)
	}
}
