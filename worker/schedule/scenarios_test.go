package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

const makeWay = ": waits for other jobs to save and make way"

func TestARestartKeepsItsNodesAndItsTurn(t *testing.T) {
	c := newCluster(t, 1, "b", "c")
	j := c.submit("old", sized(2, 1))
	c.expect("old: r/0-0@b r/1-1@c")
	c.join(cpuNode("a", 1, 0))
	c.submit("new", urgent+sized(2, 1))
	c.end("old", &job.Failure{Kind: job.FailureExit})
	c.expect("old: r/0-0@b r/1-1@c", "new: needs 2 nodes with 1 free slot; 1 has them")
	assert.Equal(t, 1, j.Latest().Number)
	assert.Equal(t, job.World{Size: 2, Nodes: 2, MasterAddr: "at-b"}, j.Latest().Worlds["r"])
}

func TestASpareTakesTheLostNodesPlace(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c", "spare")
	c.submit("j", sized("2:3", 1))
	c.expect("j: r/0-0@a r/1-1@b r/2-2@c")
	c.lose("b")
	c.expect("j: r/0-0@a r/1-1@spare r/2-2@c")
	c.lose("a")
	c.expect("j: r/0-0@spare r/1-1@c")
}

func TestVictimsEndOneByOneAndTheirSlotsAreKept(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c", "d")
	c.submit("old", restartable+sized(1, 1))
	c.submit("young", restartable+sized(1, 1))
	c.submit("fixed", sized(1, 1))
	c.submit("low", restartable+"priority: -1, "+sized(1, 1))
	c.expect("old: r/0-0@a", "young: r/0-0@b", "fixed: r/0-0@c", "low: r/0-0@d")
	c.submit("hopeless", "priority: 1, "+sized(4, 1))
	c.expect("hopeless: needs 4 nodes with 1 free slot; 0 have them")
	c.job("hopeless").State = job.Cancelled

	c.submit("top", urgent+sized(2, 1))
	c.expect("top"+makeWay, "low: preempted by job top, which has a higher priority", "young: preempted by job top, which has a higher priority")
	c.yield("young")
	c.expect("young: waits behind job top, which is ahead of it in the queue")
	c.yield("low")
	c.expect("top: r/0-0@b r/1-1@d", "young: needs 1 node with 1 free slot; 0 have them", "low: needs 1 node with 1 free slot; 0 have them")
	c.finish("top")
	c.expect("young: r/0-0@b", "low: r/0-0@d")
}

func TestNoMoreJobsArePreemptedThanNeeded(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c", "d")
	c.submit("cancelled", restartable+sized(1, 1))
	c.submit("wide", restartable+sized(2, 1))
	c.submit("narrow", restartable+sized(1, 1))
	c.plan()
	c.job("cancelled").CancelledBy = "ann"
	c.submit("top", urgent+sized(3, 1))
	c.expect("top"+makeWay, "wide: preempted by job top, which has a higher priority")
}

func TestOneGenerationFillsTheGaps(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c")
	c.submit("first", sized(1, 1))
	c.submit("large", sized(3, 1))
	c.submit("filler", sized(1, 1))
	c.submit("low", "priority: -1, "+sized(1, 1))
	c.plan()
	assert.Equal(t, "waits behind job large, which is ahead of it in the queue", c.job("low").Reason)
	assert.True(t, isPlaced(c.job("filler")))
	c.job("low").State = job.Cancelled

	c.finish("first")
	c.submit("late", sized(1, 1))
	c.submit("saver", restartable+sized(1, 1))
	c.expect("late: waits behind job large, which is ahead of it in the queue", "saver: r/0-0@c", "large: needs 3 nodes with 1 free slot; 1 has them")
	c.finish("filler")
	c.expect("large"+makeWay, "saver: preempted by job large, which was ahead of it in the queue")
	c.yield("saver")
	assert.Contains(t, c.plan(), "large: r/0-0@a r/1-1@b r/2-2@c")
}

func TestAVictimDoesNotReturnIntoAGapThatItsPreemptorMayNotFill(t *testing.T) {
	c := newCluster(t, 3, "a", "b")
	c.submit("fixed", "on: b, "+sized(1, 3))
	c.submit("v1", restartable+sized(1, 1))
	c.submit("v2", restartable+sized(1, 1))
	c.submit("v3", restartable+sized(1, 1))
	c.plan()
	c.submit("blocked", urgent+sized(2, 1))
	c.submit("next", "priority: 1, "+sized(1, 1))
	c.plan()
	c.yield("v3")
	c.plan()
	c.yield("v2")
	assert.Contains(t, c.plan(), "next: r/0-0@a")
}

func TestAWaitingJobKeepsOnlyWhatItNeeds(t *testing.T) {
	c := newCluster(t, 4, "a", "b")
	c.submit("both", sized(2, 2))
	c.plan()
	c.submit("whole", urgent+sized(1, 4))
	c.submit("small", sized(1, 2))
	c.expect("whole: needs 1 node with 4 free slots; 0 have them", "small: r/0-1@b")
}

func TestAnElasticJobGrowsAndShrinks(t *testing.T) {
	c := newCluster(t, 1, "a", "b")
	c.submit("e", restartable+sized("2:4", 1))
	c.expect("e: r/0-0@a r/1-1@b")
	c.now = c.now.Add(growAfter)
	c.join(cpuNode("c", 1, 0))
	c.join(cpuNode("d", 1, 0))
	c.expect()
	c.now = c.now.Add(settleFor)
	c.expect("e: growing from 2 to 4 nodes")
	c.yield("e")
	c.expect("e: r/0-0@a r/1-1@b r/2-2@c r/3-3@d")

	c.submit("peer", sized(1, 1))
	c.expect("peer"+makeWay, "e: shrinking to make room for job peer")
	c.yield("e")
	c.expect("e: r/0-0@a r/1-1@b r/2-2@d", "peer: r/0-0@c")
	c.finish("peer")
	c.expect()
	c.now = c.now.Add(growAfter)
	c.restrict("a", node.Cordoned)
	c.expect() // it would only trade a for c
}

func TestAJobThatIsSlowToGrowCanStillBePreempted(t *testing.T) {
	c := newCluster(t, 1, "a")
	c.submit("e", restartable+sized("1:2", 1))
	c.expect("e: r/0-0@a")
	c.join(cpuNode("b", 1, 0))
	c.now = c.now.Add(time.Minute)
	c.expect("e: growing from 1 to 2 nodes")
	c.submit("urgent", "priority: 1, "+sized(2, 1))
	c.expect("urgent"+makeWay, "e: preempted by job urgent, which has a higher priority")
	assert.Equal(t, "urgent", c.job("e").Latest().Interruption.For)
}

func TestAResumedJobTakesItsFormerNodes(t *testing.T) {
	for name, s := range map[string]struct {
		nodes      any
		bound      bool
		first, end string
	}{
		"others will do":      {2, false, "r: r/0-0@a r/1-1@b", ""},
		"it needs its folder": {2, true, "r: needs 2 nodes with 1 free slot; 1 has them (it needs its folder on b, d, unless it is resumed with --on)", "r: r/0-0@d r/1-1@b"},
		"on more nodes":       {3, true, "r: needs 3 nodes with 1 free slot; 2 have them (it needs its folder on b, d, unless it is resumed with --on)", "r: r/0-0@d r/1-1@b r/2-2@a"},
		"on fewer, the first": {1, true, "r: needs 1 node with 1 free slot; 0 have them (it needs its folder on b, d, unless it is resumed with --on)", "r: r/0-0@d"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, "a", "b", "c", "d")
			c.submit("other", "on: d, "+sized(1, 1))
			c.expect("other: r/0-0@d")
			c.submit("r", sized(s.nodes, 1)).Inherited = job.Inherited{Nodes: map[string][]string{"r": {"d", "b"}}, Bound: s.bound}
			c.expect(s.first)
			c.finish("other")
			assert.Equal(t, s.end, strings.Join(c.plan(), ""))
		})
	}
}

func TestOnlyOneJobGrowsIntoANode(t *testing.T) {
	c := newCluster(t, 1, "a", "b")
	c.submit("old", restartable+sized("1:2", 1))
	c.submit("young", restartable+sized("1:2", 1))
	c.expect("old: r/0-0@a", "young: r/0-0@b")
	c.join(cpuNode("c", 1, 0))
	c.now = c.now.Add(time.Minute)
	c.expect("old: growing from 1 to 2 nodes")
}

func TestRestrictedNodes(t *testing.T) {
	c := newCluster(t, 2, "a", "b", "c")
	c.submit("saver", restartable+sized(1, 1))
	c.submit("fixed", sized(1, 1))
	c.expect("saver: r/0-0@a", "fixed: r/0-0@a")
	c.restrict("a", node.Draining)
	c.restrict("b", node.Cordoned)
	c.expect("saver: moving off a, which is being drained")
	c.yield("saver")
	c.submit("wide", sized(2, 1))
	c.submit("builtin", "on: b, "+sized(1, 1)).Spec.Builtin = true
	c.expect("saver: r/0-0@c",
		"wide: needs 2 nodes with 1 free slot; 1 has them (b is cordoned; a is draining; the cluster has 1 node ready, the largest with 2 slots)",
		"builtin: r/0-0@b")
}

func TestAShunnedNodeIsTheLastResort(t *testing.T) {
	c := newCluster(t, 1, "a", "b")
	c.submit("e", restartable+sized("1:2", 1))
	c.plan()
	c.end("e", &job.Failure{Kind: job.FailureUnreachable, Node: "a"})
	c.expect("e: r/0-0@b")
	c.now = c.now.Add(time.Minute)
	c.expect()
	c.lose("b")
	c.expect("e: r/0-0@a")

	b := named(c.nodes, "b")
	b.State, b.ConnectedAt = node.Ready, c.now.Add(time.Second)
	c.now = c.now.Add(time.Minute)
	c.expect() // b is forgiven, a is not
	c.now = c.now.Add(shunFor - 2*time.Minute)
	c.expect("e: growing from 1 to 2 nodes")
}
