package localcluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/worker/schedule"
)

// MakeRoom starts what is not running. A cluster that it has started itself it also
// enlarges until the job fits, since torchrun would have run the job.
func (c *Cluster) MakeRoom(ctx context.Context, spec job.Spec, notify func(string)) error {
	if !c.Up {
		notify("starting a local cluster; stop it with: rankyard down")
		c.Growable = true
	}
	tooFew := c.Growable && c.Agents < nodesNeeded(spec)
	if tooFew {
		c.Agents = nodesNeeded(spec)
	}
	if tooFew || !c.Whole() {
		if err := c.Start(ctx, AnyPort); err != nil {
			return err
		}
	}
	if !c.Growable {
		if needed := nodesNeeded(spec); needed > c.Agents {
			notify(fmt.Sprintf("the local cluster has %s, and keeps the size that up gave it; enlarge it with: rankyard up --agents %d", words.Count(c.Agents, "agent"), needed))
		}
		return nil
	}
	for _, name := range spec.On {
		if !slices.ContainsFunc(c.everyAgent()[:c.Agents], func(agent process) bool { return agent.name == name }) {
			return fmt.Errorf("the local cluster has no node named %s; rankyard nodes lists them", name)
		}
	}
	slots, err := c.slotsToFit(ctx, spec)
	if err != nil || slots == 0 {
		return err
	}
	c.Slots = max(c.Slots, slots)
	notify(fmt.Sprintf("the local cluster grows to %s with %s each", words.Count(c.Agents, "agent"), words.Count(c.Slots, "slot")))
	return c.Start(ctx, AnyPort)
}

// slotsToFit returns how many slots each agent needs, or 0 if they have enough.
func (c *Cluster) slotsToFit(ctx context.Context, spec job.Spec) (int, error) {
	needed, roomy := 0, 0
	for number := range c.Agents {
		n, err := c.node(ctx, c.agent(number))
		if err != nil {
			return 0, err
		}
		slots, possible := schedule.Slots(spec, node.Node{Facts: node.Facts{Slots: n.Slots, CPUs: n.CPUs, GPUs: make([]node.GPU, len(n.GPUs))}})
		if !possible {
			return 0, fmt.Errorf("the job needs more GPUs than this machine can give it: %s has %s", n.Name, words.Count(len(n.GPUs), "GPU"))
		}
		// Cores can be shared with running jobs; a GPU's memory is better waited for.
		if len(n.GPUs) == 0 {
			slots += n.Slots - n.FreeSlots
		}
		if needed = max(needed, slots); slots <= n.Slots {
			roomy++
		}
	}
	if roomy >= nodesNeeded(spec) {
		return 0, nil
	}
	return needed, nil
}

func nodesNeeded(spec job.Spec) (nodes int) {
	for _, role := range spec.Roles {
		nodes = max(nodes, role.Nodes.Min)
	}
	return nodes
}
