package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
	"github.com/rankyard/rankyard/internal/node"
)

func cpuNode(name string, slots, used int) node.Node {
	return node.Node{Name: name, State: node.Ready, Facts: node.Facts{Address: "at-" + name, Slots: slots, CPUs: slots}, Holds: []node.Hold{{Slots: used}}}
}

func gpuNode(name string, gpus int, used ...string) node.Node {
	n := cpuNode(name, gpus, len(used))
	n.CPUs, n.Holds[0].GPUs = 16, used
	for i := range gpus {
		n.GPUs = append(n.GPUs, node.GPU{Index: strconv.Itoa(i)})
	}
	return n
}

// parse reads a job file whose roles need no command.
func parse(t require.TestingT, file string) job.Spec {
	file, resumes := strings.CutPrefix(file, restartable)
	spec, err := jobfile.FromYAML([]byte("{" + strings.ReplaceAll(file, "nodes:", "command: x, nodes:") + "}"))
	require.NoError(t, err)
	spec.Restartable = resumes
	return spec
}

// queue makes jobs j0, j1 and so on, oldest first, from job files.
func queue(t *testing.T, files ...string) []job.Job {
	var jobs []job.Job
	for i, file := range files {
		jobs = append(jobs, job.Job{ID: fmt.Sprint("j", i), Spec: parse(t, file), State: job.Queued, CreatedAt: time.Unix(int64(i), 0)})
	}
	return jobs
}

func sized(nodes, ranks any) string {
	return fmt.Sprintf("roles: {r: {nodes: '%v', ranks_per_node: %v}}", nodes, ranks)
}

func transcript(decisions []Decision) []string {
	var lines []string
	for _, d := range decisions {
		line := d.Job.ID + ":"
		if d.Interruption != nil {
			lines = append(lines, line+" "+d.Interruption.Message)
			continue
		}
		if d.Attempt == nil {
			lines = append(lines, line+" "+d.Reason)
			continue
		}
		for _, p := range d.Attempt.Placements {
			for _, s := range p.Shares {
				line += fmt.Sprintf(" %s/%d-%d@%s", s.Role, s.FirstRank, s.FirstRank+s.Ranks-1, p.Node)
				if len(s.GPUs) > 0 {
					line += fmt.Sprint(s.GPUs)
				}
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestPlan(t *testing.T) {
	disconnected, stale, oversubscribed := cpuNode("b", 8, 0), cpuNode("c", 8, 1), gpuNode("g", 2)
	disconnected.State, stale.Holds[0].Stale, oversubscribed.Slots = node.Disconnected, true, 4
	for name, c := range map[string]struct {
		nodes []node.Node
		jobs  []string
		want  []string
	}{
		"all ranks or none, with the reason": {
			[]node.Node{cpuNode("a", 8, 0), cpuNode("b", 8, 0), cpuNode("c", 8, 0), cpuNode("d", 8, 1)},
			[]string{sized(4, 8)},
			[]string{"j0: needs 4 nodes with 8 free slots; 3 have them"},
		},
		"jobs share a node up to its slots": {
			[]node.Node{cpuNode("a", 4, 0)},
			[]string{sized(1, 2), sized(1, 2), sized(1, 1)},
			[]string{"j0: r/0-1@a", "j1: r/0-1@a", "j2: needs 1 node with 1 free slot; 0 have them"},
		},
		"priority, then age": {
			[]node.Node{cpuNode("a", 2, 0)},
			[]string{sized(1, 1), sized(1, 1), "priority: 1, " + sized(1, 1)},
			[]string{"j2: r/0-0@a", "j0: r/0-0@a", "j1: needs 1 node with 1 free slot; 0 have them"},
		},
		"a job of lower priority does not overtake a large one, except on nodes that are no use to it": {
			[]node.Node{cpuNode("a", 4, 1), cpuNode("small", 1, 0)},
			[]string{"priority: 1, " + sized(1, 4), sized(1, 1), sized(1, 1)},
			[]string{"j0: needs 1 node with 4 free slots; 0 have them", "j1: r/0-0@small", "j2: waits behind job j0, which is ahead of it in the queue"},
		},
		"a job that can never fit holds nobody up": {
			[]node.Node{cpuNode("a", 4, 0)},
			[]string{sized(2, 2), sized(1, 1)},
			[]string{"j0: needs 2 nodes with 2 free slots; 1 has them (the cluster has 1 node ready, the largest with 4 slots)", "j1: r/0-0@a"},
		},
		"the fullest node that fits is taken": {
			[]node.Node{cpuNode("a", 4, 0), cpuNode("b", 4, 2)},
			[]string{sized(1, 2), sized(1, 4)},
			[]string{"j0: r/0-1@b", "j1: r/0-3@a"},
		},
		"only nodes that are ready and clean count": {
			[]node.Node{disconnected, stale},
			[]string{sized(1, 1)},
			[]string{"j0: needs 1 node with 1 free slot; 0 have them (the cluster has 0 nodes ready)"},
		},
		"roles share nodes, also where the first choice is a dead end": {
			[]node.Node{cpuNode("a", 4, 0), cpuNode("b", 6, 0)},
			[]string{"roles: {x: {nodes: 1, ranks_per_node: 4}, y: {nodes: 2, ranks_per_node: 2}}"},
			[]string{"j0: x/0-3@b y/2-3@b y/0-1@a"},
		},
		"roles that fit only apart": {
			[]node.Node{cpuNode("a", 4, 1)},
			[]string{"roles: {x: {nodes: 1, ranks_per_node: 2}, y: {nodes: 1, ranks_per_node: 2}}"},
			[]string{"j0: role x needs 1 node with 2 free slots and role y needs 1 node with 2 free slots; there is room for each, but not for all at once"},
		},
		"a range takes what is free": {
			[]node.Node{cpuNode("a", 1, 0), cpuNode("b", 1, 1), cpuNode("c", 1, 0)},
			[]string{sized("1:4", 1)},
			[]string{"j0: r/0-0@a r/1-1@c"},
		},
		"on": {
			[]node.Node{cpuNode("a", 1, 0), cpuNode("b", 1, 0)},
			[]string{"on: b, " + sized(1, 1), "on: z, " + sized(1, 1)},
			[]string{"j0: r/0-0@b", "j1: needs 1 node with 1 free slot; 0 have them (no node is named z; the cluster has 0 nodes ready among z)"},
		},
		"free GPUs are handed out, and GPU nodes come first": {
			[]node.Node{cpuNode("a", 1, 0), gpuNode("g", 6, "0", "2")},
			[]string{sized(1, 1), "gpus_per_rank: 2, " + sized(1, 1), "gpus_per_rank: 0, " + sized(1, 1), "gpus_per_rank: 2, " + sized(1, 1)},
			[]string{"j0: r/0-0@g[[1]]", "j1: r/0-0@g[[3 4]]", "j2: r/0-0@a", "j3: needs 1 node with 2 free GPUs; 0 have them"},
		},
		"auto, cpu and gpu count each node's devices": {
			[]node.Node{gpuNode("g", 2), gpuNode("h", 1), cpuNode("z", 3, 0)},
			[]string{sized(3, "auto"), sized(1, "cpu"), sized(1, "gpu")},
			[]string{"j0: r/0-1@g[[0] [1]] r/2-2@h[[0]] r/3-5@z", "j1: r/0-15@g", "j2: needs 1 node with GPUs, all of them free; 0 have them"},
		},
		"more slots than GPUs share them evenly": {
			[]node.Node{oversubscribed},
			[]string{sized(1, 4)},
			[]string{"j0: r/0-3@g[[0] [1] [0] [1]]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, transcript(Plan(queue(t, c.jobs...), nil, c.nodes, time.Time{})))
		})
	}
}

// BenchmarkPlan has 1,000 jobs wait for 1,000 full nodes.
func BenchmarkPlan(b *testing.B) {
	for name, tenants := range map[string]string{"blocked": sized(1, 4), "preempting": restartable + sized(1, 4)} {
		c := newCluster(b, 8)
		for i := range 1000 {
			c.join(cpuNode(fmt.Sprint("n", i), 8, 0))
			c.submit(fmt.Sprint("a", i), tenants)
			c.submit(fmt.Sprint("b", i), tenants)
		}
		c.plan()
		for i := range 1000 {
			c.submit(fmt.Sprint("w", i), urgent+sized(1+i%4, 1+i%8))
		}
		waiting, placed, nodes := c.snapshot()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Plan(waiting, placed, nodes, c.now)
			}
		})
	}
}
