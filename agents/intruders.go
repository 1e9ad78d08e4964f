//go:build linux

package agents

import (
	"context"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/proctree"
	"github.com/rankyard/rankyard/internal/wake"
)

const intruderInterval = 3 * time.Second

// reportIntruders tells the server whenever other processes take or leave the node's GPUs.
func (a *agent) reportIntruders(ctx context.Context, conn *serverConn, told node.Facts) error {
	for wake.Sleep(ctx, intruderInterval) {
		if intruders, err := a.findIntruders(ctx); err == nil && !slices.Equal(intruders, told.Intruders) {
			told.Intruders = intruders
			a.intruders.Store(&intruders)
			if err := conn.Send(wire.FromAgent{Facts: &told}); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// findIntruders leaves out the GPUs that jobs have: in a container, the ids that the driver gives
// are the host's, and would not show whose a process is.
func (a *agent) findIntruders(ctx context.Context) ([]node.Intruder, error) {
	if a.ShareGPUs || len(a.facts.GPUs) == 0 {
		return nil, nil
	}
	assigned := a.assignedGPUs()
	users, err := gpu.Users(ctx, a.facts.GPUs)
	assigned = append(assigned, a.assignedGPUs()...)
	return slices.DeleteFunc(users, func(user node.Intruder) bool {
		return slices.Contains(assigned, user.GPU) || proctree.IsMarked(user.PID)
	}), err
}

func (a *agent) assignedGPUs() (indexes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.supervisors {
		assignments, _ := s.wanted()
		for _, assignment := range assignments {
			indexes = append(indexes, job.GPUs(assignment.Shares...)...)
		}
	}
	return indexes
}
