package schedule

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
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

// drawCluster has empty nodes, some with GPUs.
func drawCluster(t *rapid.T) *cluster {
	c := newCluster(t, 0)
	for i := range rapid.IntRange(2, 6).Draw(t, "nodes") {
		name, slots := fmt.Sprint("n", i), rapid.IntRange(2, 6).Draw(t, "slots")
		c.join(rapid.SampledFrom([]node.Node{cpuNode(name, slots, 0), gpuNode(name, slots)}).Draw(t, "node"))
	}
	return c
}

func (c *cluster) submitAny(t *rapid.T) *job.Job {
	spec := anyJob.Draw(t, "job").Spec
	spec.Restartable = rapid.IntRange(0, 3).Draw(t, "restartable") < 3
	spec.Roles = spec.Roles[:min(len(spec.Roles), rapid.SampledFrom([]int{1, 1, 1, 2}).Draw(t, "roles kept"))]
	if rapid.IntRange(0, 7).Draw(t, "pinned") == 7 {
		spec.On = []string{"n0", "n1"}
	}
	return c.add(fmt.Sprint("j", len(c.jobs)), spec)
}

// settle lets interrupted attempts end, in any order, until nothing happens any more.
func (c *cluster) settle(t *rapid.T) {
	for range 100 {
		c.now = c.now.Add(time.Minute)
		changes, yielding := c.plan(), c.placed(func(a *job.Attempt) bool { return a.Interruption != nil })
		if len(yielding) > 0 {
			c.yield(rapid.SampledFrom(yielding).Draw(t, "yields"))
		} else if len(changes) == 0 {
			return
		}
	}
	t.Fatal("the cluster does not settle:\n" + strings.Join(c.log[len(c.log)-12:], "\n"))
}

// The cluster itself checks every decision: see verify.
func TestAnyHistoryIsSafeAndSettles(t *testing.T) {
	testkit.Property(t, 400, func(t *rapid.T) {
		c := drawCluster(t)
		for range 40 {
			running := c.placed(func(*job.Attempt) bool { return true })
			n := &c.nodes[rapid.IntRange(0, len(c.nodes)-1).Draw(t, "node")]
			switch event := rapid.SampledFrom([]string{"submit", "submit", "submit", "end", "yield", "yield", "lose", "drain", "upgrade", "mend", "mend"}).Draw(t, "event"); {
			case event == "submit":
				c.submitAny(t)
			case event == "lose":
				c.lose(n.Name)
			case event == "drain":
				c.restrict(n.Name, node.Draining)
			case event == "upgrade":
				n.DataPlane = "next"
			case event == "mend":
				n.State, n.Restriction = node.Ready, nil
			case len(running) > 0 && event == "end":
				c.finish(rapid.SampledFrom(running).Draw(t, "ends"))
			case len(running) > 0:
				c.yield(rapid.SampledFrom(running).Draw(t, "yields"))
			}
			c.now = c.now.Add(4 * time.Second)
			c.plan()
		}
		c.now = c.now.Add(shunFor)
		c.settle(t)
	})
}

func TestWhoeverInterruptsAnotherStarts(t *testing.T) {
	testkit.Property(t, 400, func(t *rapid.T) {
		c := drawCluster(t)
		for range 10 {
			j := c.submitAny(t)
			interrupts := slices.ContainsFunc(c.plan(), func(line string) bool { return strings.Contains(line, "job "+j.ID) && !strings.Contains(line, "waits") })
			c.settle(t)
			require.True(t, !interrupts || j.Latest() != nil, "%s has not started", j.ID)
		}
	})
}

func TestAStreamOfSmallJobsDelaysALargeOneByOneGeneration(t *testing.T) {
	const longest = 6 // steps that a small job runs
	testkit.Property(t, 200, func(t *rapid.T) {
		c, endsAt := newCluster(t, 4, "a", "b", "c", "d"), map[string]int{}
		var large *job.Job
		for step := 0; large == nil || large.Latest() == nil; step++ {
			// Those ahead of it end, then one generation of fillers, and then the restartable ones save.
			require.LessOrEqual(t, step, longest+2*longest+2)
			for _, id := range c.placed(func(*job.Attempt) bool { return true }) {
				if c.yield(id); endsAt[id] <= step {
					c.finish(id)
				}
			}
			if step == longest {
				c.jobs = slices.DeleteFunc(c.jobs, func(j *job.Job) bool { return j.State == job.Queued })
				large = c.submit("large", sized(rapid.IntRange(1, 4).Draw(t, "nodes"), rapid.IntRange(2, 4).Draw(t, "ranks")))
			}
			for i := range 4 {
				kind := rapid.SampledFrom([]string{"", restartable}).Draw(t, "kind")
				c.submit(fmt.Sprint("j", step, "-", i), kind+sized(1, rapid.IntRange(1, 2).Draw(t, "size")))
			}
			c.plan()
			for _, id := range c.placed(func(a *job.Attempt) bool { return a.StartedAt.Equal(c.now) }) {
				endsAt[id] = step + rapid.IntRange(1, longest).Draw(t, "run time")
			}
		}
	})
}
