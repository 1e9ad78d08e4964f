package schedule

import (
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/testkit"
)

func drawNodes(t *rapid.T) []node.Node {
	nodes := make([]node.Node, rapid.IntRange(0, 5).Draw(t, "nodes"))
	for i := range nodes {
		slots := rapid.IntRange(1, 8).Draw(t, "slots")
		used := rapid.IntRange(0, slots).Draw(t, "used")
		if nodes[i] = cpuNode(fmt.Sprint("n", i), slots, used); rapid.Bool().Draw(t, "has GPUs") {
			indexes := rapid.Permutation([]string{"0", "1", "2", "3", "4", "5", "6", "7"}[:slots]).Draw(t, "busy GPUs")
			nodes[i] = gpuNode(nodes[i].Name, slots, indexes[:used]...)
		}
	}
	return nodes
}

var anyJob = rapid.Custom(func(t *rapid.T) job.Job {
	j := job.Job{State: job.Queued, Spec: job.Spec{Priority: rapid.IntRange(0, 2).Draw(t, "priority")}}
	for i := range rapid.IntRange(1, 3).Draw(t, "roles") {
		role := job.NewRole(fmt.Sprint("r", i))
		role.Nodes.Min = rapid.IntRange(1, 3).Draw(t, "min")
		role.Nodes.Max = role.Nodes.Min + rapid.IntRange(0, 1).Draw(t, "more")
		role.RanksPerNode.Exactly = rapid.IntRange(1, 4).Draw(t, "ranks")
		j.Spec.Roles = append(j.Spec.Roles, role)
	}
	return j
})

func TestNothingIsGivenTwiceAndNoJobStartsInPart(t *testing.T) {
	testkit.Property(t, 1000, func(t *rapid.T) {
		nodes := drawNodes(t)
		free, taken := map[string]int{}, map[string][]string{}
		for _, n := range nodes {
			free[n.Name], taken[n.Name] = n.FreeSlots(), slices.Clone(n.Holds[0].GPUs)
		}
		for _, d := range Plan(rapid.SliceOfN(anyJob, 1, 5).Draw(t, "jobs"), nil, nodes, time.Time{}) {
			require.NotEqual(t, d.Attempt == nil, d.Reason == "")
			if d.Attempt == nil {
				continue
			}
			nodeRanks := map[string][]int{}
			for _, p := range d.Attempt.Placements {
				for _, share := range p.Shares {
					require.Equal(t, share.NodeRank*share.Ranks, share.FirstRank)
					nodeRanks[share.Role] = append(nodeRanks[share.Role], share.NodeRank)
					free[p.Node] -= share.Ranks
				}
				require.GreaterOrEqual(t, free[p.Node], 0)
				for _, gpu := range job.GPUs(p.Shares...) {
					require.NotContains(t, taken[p.Node], gpu)
					taken[p.Node] = append(taken[p.Node], gpu)
				}
			}
			for _, role := range d.Job.Spec.Roles {
				count := len(nodeRanks[role.Name])
				require.True(t, role.Nodes.Min <= count && count <= role.Nodes.Max)
				require.ElementsMatch(t, []int{0, 1, 2, 3}[:count], nodeRanks[role.Name])
				require.Equal(t, count*role.RanksPerNode.Exactly, d.Attempt.Worlds[role.Name].Size)
			}
		}
	})
}

// packable tries every set of nodes for every role.
func packable(roles job.Roles, free []int) bool {
	if len(roles) == 0 {
		return !slices.ContainsFunc(free, func(slots int) bool { return slots < 0 })
	}
	for set := range uint(1) << len(free) {
		rest := slices.Clone(free)
		for i := range rest {
			rest[i] -= int(set>>i&1) * roles[0].RanksPerNode.Exactly
		}
		if bits.OnesCount(set) == roles[0].Nodes.Min && packable(roles[1:], rest) {
			return true
		}
	}
	return false
}

func TestAJobStartsExactlyIfItCanBePacked(t *testing.T) {
	testkit.Property(t, 1000, func(t *rapid.T) {
		nodes, j := drawNodes(t), anyJob.Draw(t, "job")
		var free []int
		for _, n := range nodes {
			free = append(free, n.FreeSlots())
		}
		require.Equal(t, packable(j.Spec.Roles, free), Plan([]job.Job{j}, nil, nodes, time.Time{})[0].Attempt != nil)
	})
}
