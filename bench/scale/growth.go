//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/rankyard/rankyard/internal/proctree"
	"github.com/rankyard/rankyard/internal/wake"
)

// cost is processor time.
type cost struct{ server, postgres time.Duration }

func (c cost) total() time.Duration { return c.server + c.postgres }

func (c cost) minus(other cost) cost {
	return cost{c.server - other.server, c.postgres - other.postgres}
}

func (c cost) String() string { return span(c.server) + " + " + span(c.postgres) }

func (c *cluster) costSoFar() cost {
	server, postgres := c.server.command.Process.Pid, c.postgres.PID()
	trees := proctree.Trees([]int{server, postgres})
	return cost{trees[server].ProcessorTime(), trees[postgres].ProcessorTime()}
}

func (c *cluster) costOf(work func()) cost {
	before := c.costSoFar()
	work()
	return c.costSoFar().minus(before)
}

// costOfASecond lets what has just happened settle first.
func (c *cluster) costOfASecond(ctx context.Context, window time.Duration) cost {
	wake.Sleep(ctx, min(window, progressInterval))
	spent := c.costOf(func() { wake.Sleep(ctx, window) })
	perSecond := func(d time.Duration) time.Duration { return time.Duration(float64(d) / window.Seconds()) }
	return cost{perSecond(spent.server), perSecond(spent.postgres)}
}

// measureGrowth grows one cluster to a tenth of its size, three tenths, and the whole.
func measureGrowth(ctx context.Context, s settings, out io.Writer) error {
	return withCluster(ctx, s.binary, func(ctx context.Context, c *cluster) error {
		t := newTable(out, "Agents", "An idle second", "Launching a job on all", "A second of that job")
		sizes := []int{max(s.agents/10, 1), max(3*s.agents/10, 1), s.agents}
		var costs [][3]cost
		for _, size := range sizes {
			if err := c.grow(ctx, size); err != nil {
				return err
			}
			idle := c.costOfASecond(ctx, s.window/2)
			var id string
			var err error
			launch := c.costOf(func() { id, _, err = c.launch(ctx, "wide", size) })
			if err != nil {
				return err
			}
			running := c.costOfASecond(ctx, s.window/2)
			if err := c.cancel(ctx, id); err != nil {
				return err
			}
			costs = append(costs, [3]cost{idle, launch, running})
			t.row(whole(size), idle.String(), launch.String(), running.String())
		}
		linear := float64(sizes[2]) / float64(sizes[0])
		growth := []string{fmt.Sprintf("Growth, where linear is %.3g times", linear)}
		for i, least := range costs[0] {
			times := costs[2][i].total().Seconds() / least.total().Seconds()
			growth = append(growth, verdict(fmt.Sprintf("%.1f times", times), times <= linear))
		}
		t.row(growth...)
		return nil
	})
}
