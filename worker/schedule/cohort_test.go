package schedule

import (
	"testing"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

func (c *cluster) speak(protocol string, names ...string) *cluster {
	for _, name := range names {
		named(c.nodes, name).DataPlane = protocol
	}
	return c
}

func TestAJobWaitsUntilEnoughNodesAgree(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c").speak("1", "a", "c").speak("2", "b")
	c.submit("wide", sized(3, 1))
	c.expect("wide: needs 3 nodes with 1 free slot; 2 have them (until all agents are upgraded, it can only use nodes with " +
		"one data-plane protocol: 1 on a, c, and 2 on b; the cluster has 3 nodes ready, the largest with 1 slot)")
	c.speak("2", "a", "c").expect("wide: r/0-0@a r/1-1@b r/2-2@c")
}

func TestARestartStaysWithMostOfItsNodes(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c", "d", "e", "f", "g").speak("1", "a", "b", "c", "d", "e", "f", "g")
	c.submit("j", sized(3, 1))
	c.expect("j: r/0-0@a r/1-1@b r/2-2@c")
	c.speak("2", "a", "c", "g").expect()
	c.end("j", &job.Failure{Kind: job.FailureExit})
	c.expect("j: r/0-0@a r/1-1@g r/2-2@c")
}

func TestRolesAndRangesKeepToOneCohort(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c", "d").speak("1", "a").speak("2", "b", "c", "d")
	c.submit("roles", "roles: {x: {command: x}, y: {command: y}}")
	c.expect("roles: x/0-0@b y/0-0@c")
	c.finish("roles")
	c.submit("elastic", restartable+sized("1:4", 1))
	c.expect("elastic: r/0-0@b r/1-1@c r/2-2@d")
	c.now = c.now.Add(time.Hour)
	c.expect()
	c.speak("2", "a").expect("elastic: growing from 3 to 4 nodes")
}

func TestOnlyVictimsInOneCohortHelp(t *testing.T) {
	c := newCluster(t, 1, "a", "b", "c").speak("1", "a").speak("2", "b", "c")
	c.submit("low", restartable+sized(1, 1))
	c.expect("low: r/0-0@b")
	c.submit("top", urgent+sized(2, 1))
	c.expect("top"+makeWay, "low: preempted by job top, which has a higher priority")
	c.yield("low")
	c.expect("top: r/0-0@b r/1-1@c", "low: r/0-0@a")
}

func TestAJobDoesNotLeaveSavesBehindThatItCouldNotAdopt(t *testing.T) {
	c := newCluster(t, 1, "a", "b").speak("1", "a").speak("2", "b")
	c.restrict("b", node.Cordoned)
	j := c.submit("j", sized(1, 1))
	c.expect("j: r/0-0@a")
	fail := func() *job.Report {
		c.end("j", &job.Failure{Kind: job.FailureExit})
		j.Latest().Placements[0].Report = job.Report{Stage: job.StageFlushing, DataPlane: "1"}
		return &j.Latest().Placements[0].Report
	}
	fail()
	c.speak("2", "a").expect("j: r/0-0@a") // whose agent waits for the flush

	report := fail()
	c.restrict("a", node.Cordoned)
	named(c.nodes, "b").Restriction = nil
	c.expect("j: waits for its saves to reach storage, before it moves to nodes with another data-plane protocol")
	report.Stage = job.StageEnded
	c.expect("j: r/0-0@b")
}
