package schedule

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

const restartable, urgent = "restartable: true, ", "priority: 5, "

// cluster carries plans out as the worker does, and fails the test on one that is not safe.
type cluster struct {
	t     require.TestingT
	now   time.Time
	nodes []node.Node
	jobs  []*job.Job
	log   []string // all changes so far
}

func newCluster(t require.TestingT, slots int, names ...string) *cluster {
	c := &cluster{t: t, now: time.Unix(0, 0)}
	for _, name := range names {
		c.join(cpuNode(name, slots, 0))
	}
	c.now = c.now.Add(time.Hour)
	return c
}

func (c *cluster) join(n node.Node) {
	n.Holds, n.ConnectedAt = nil, c.now
	c.nodes = append(c.nodes, n)
}

func (c *cluster) submit(id, file string) *job.Job { return c.add(id, parse(c.t, file)) }

func (c *cluster) add(id string, spec job.Spec) *job.Job {
	c.now = c.now.Add(time.Millisecond)
	j := &job.Job{ID: id, Spec: spec, State: job.Queued, CreatedAt: c.now}
	c.jobs = append(c.jobs, j)
	return j
}

func (c *cluster) job(id string) *job.Job {
	return c.jobs[slices.IndexFunc(c.jobs, func(j *job.Job) bool { return j.ID == id })]
}

func named(nodes []node.Node, name string) *node.Node {
	return &nodes[slices.IndexFunc(nodes, func(n node.Node) bool { return n.Name == name })]
}

func isPlaced(j *job.Job) bool { return j.Latest() != nil && j.Latest().Phase != job.PhaseEnded }

func (c *cluster) placed(where func(*job.Attempt) bool) (ids []string) {
	for _, j := range c.jobs {
		if isPlaced(j) && where(j.Latest()) {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

func (c *cluster) end(id string, failure *job.Failure) {
	attempt := c.job(id).Latest()
	attempt.Phase, attempt.Failure, attempt.EndedAt = job.PhaseEnded, failure, new(c.now)
}

func (c *cluster) finish(id string) {
	c.end(id, nil)
	c.job(id).State = job.Succeeded
}

// yield ends the job's attempt if it has been interrupted.
func (c *cluster) yield(id string) {
	if why := c.job(id).Latest().Interruption; why != nil {
		c.end(id, why)
	}
}

func (c *cluster) lose(name string) {
	named(c.nodes, name).State = node.Lost
	for _, id := range c.placed(func(a *job.Attempt) bool {
		return slices.ContainsFunc(a.Placements, func(p job.Placement) bool { return p.Node == name })
	}) {
		c.end(id, &job.Failure{Kind: job.FailureNodeLost, Node: name})
	}
}

func (c *cluster) restrict(name string, kind node.RestrictionKind) {
	named(c.nodes, name).Restriction = &node.Restriction{Kind: kind}
}

func (c *cluster) snapshot() (waiting, placed []job.Job, nodes []node.Node) {
	nodes = slices.Clone(c.nodes)
	for _, j := range c.jobs {
		if isPlaced(j) {
			placed = append(placed, *j)
			for _, p := range j.Latest().Placements {
				n := named(nodes, p.Node)
				n.Holds = append(n.Holds, node.Hold{Job: j.ID, Slots: p.Slots, GPUs: job.GPUs(p.Shares...)})
			}
		} else if !j.State.Ended() {
			waiting = append(waiting, *j)
		}
	}
	return waiting, placed, nodes
}

// plan carries out one plan, and returns what it has changed.
func (c *cluster) plan() []string {
	waiting, placed, nodes := c.snapshot()
	var changes []Decision
	for _, d := range Plan(waiting, placed, nodes, c.now) {
		j := c.job(d.Job.ID)
		require.Equal(c.t, isPlaced(j), d.Interruption != nil)
		switch {
		case d.Interruption != nil:
			require.True(c.t, j.Restartable() && j.CancelledBy == "" && j.Latest().Phase != job.PhaseStopping)
			require.True(c.t, j.Latest().Interruption == nil || urgency(*j.Latest().Interruption) < urgency(*d.Interruption))
			j.Latest().Interruption = d.Interruption
		case d.Attempt != nil:
			c.verify(j.Spec, d.Attempt)
			d.Attempt.Phase, d.Attempt.StartedAt, d.Attempt.History.Shunned = job.PhaseRunning, c.now, j.Shunned()
			j.State, j.Reason, j.Attempts = job.Running, "", append(j.Attempts, *d.Attempt)
		case d.Reason != j.Reason:
			j.State, j.Reason = job.Queued, d.Reason
		default:
			require.NotEmpty(c.t, d.Reason)
			continue
		}
		changes = append(changes, d)
	}
	_, _, nodes = c.snapshot()
	for _, n := range nodes {
		slots, gpus := 0, []string{}
		for _, hold := range n.Holds {
			slots, gpus = slots+hold.Slots, append(gpus, hold.GPUs...)
		}
		require.LessOrEqual(c.t, slots, n.Slots, "a slot was given twice")
		require.Len(c.t, slices.Compact(slices.Sorted(slices.Values(gpus))), len(gpus), "a GPU was given twice")
	}
	c.log = append(c.log, transcript(changes)...)
	return transcript(changes)
}

// verify checks that an attempt is whole, and on nodes that it may use.
func (c *cluster) verify(spec job.Spec, attempt *job.Attempt) {
	nodeRanks := map[string][]int{}
	for _, p := range attempt.Placements {
		n, ranks := named(c.nodes, p.Node), 0
		for _, share := range p.Shares {
			require.Equal(c.t, share.NodeRank*share.Ranks, share.FirstRank)
			nodeRanks[share.Role], ranks = append(nodeRanks[share.Role], share.NodeRank), ranks+share.Ranks
		}
		require.Equal(c.t, node.Ready, n.State)
		require.Equal(c.t, named(c.nodes, attempt.Placements[0].Node).DataPlane, n.DataPlane)
		require.True(c.t, spec.Builtin || n.Restriction == nil && p.Slots == ranks)
	}
	for _, role := range spec.Roles {
		count := len(nodeRanks[role.Name])
		require.True(c.t, role.Nodes.Min <= count && count <= role.Nodes.Max)
		require.Equal(c.t, count*role.RanksPerNode.Exactly, attempt.Worlds[role.Name].Size)
		for want, nodeRank := range slices.Sorted(slices.Values(nodeRanks[role.Name])) {
			require.Equal(c.t, want, nodeRank)
		}
	}
}

// expect plans until nothing changes, and compares all the changes.
func (c *cluster) expect(want ...string) {
	if t, ok := c.t.(interface{ Helper() }); ok {
		t.Helper()
	}
	var got []string
	for changes := c.plan(); len(changes) > 0; changes = c.plan() {
		got = append(got, changes...)
	}
	require.Equal(c.t, want, got)
}
