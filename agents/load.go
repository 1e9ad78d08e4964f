//go:build linux

package agents

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/wake"
)

const loadInterval = 3 * time.Second

// watchGPUs keeps the readings in the node's folder fresh, also while the server is away.
// Nothing waits for it, since nvidia-smi hangs when its driver does.
func (a *agent) watchGPUs(ctx context.Context) {
	for failing := false; ctx.Err() == nil; wake.Sleep(ctx, loadInterval) {
		readings, err := gpu.Read(ctx)
		if err == nil {
			err = a.dir.SaveGPUReadings(readings)
		}
		if err != nil && !failing && ctx.Err() == nil {
			a.Log.Warn("cannot measure the GPUs' load", "error", err)
		}
		failing = err != nil
	}
}

// reportLoad tells the server how busy the machine is.
func (a *agent) reportLoad(ctx context.Context, conn *serverConn) error {
	for {
		load, err := a.measureLoad(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			a.Log.Warn("cannot measure the machine's load", "error", err)
			wake.Sleep(ctx, time.Hour) // a sandbox that hides /proc will go on doing so
		} else if err := conn.Send(wire.FromAgent{Load: &load}); err != nil {
			return err
		}
	}
}

// measureLoad takes loadInterval.
func (a *agent) measureLoad(ctx context.Context) (node.Load, error) {
	percents, err := cpu.PercentWithContext(ctx, loadInterval, false)
	if err != nil {
		return node.Load{}, err
	} else if len(percents) == 0 {
		return node.Load{}, errors.New("the kernel gives no processor times")
	}
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return node.Load{}, err
	}
	load := node.Load{
		CPUShare:    math.Round(10*percents[0]) / 1000,
		MemoryBytes: int64(memory.Total), UsedMemoryBytes: max(int64(memory.Total)-int64(memory.Available), 0),
	}
	readings := a.dir.GPUReadings()
	for _, device := range a.facts.GPUs {
		reading := readings.Of(device.Index, time.Now())
		if reading.Share == nil {
			continue
		}
		measured := node.GPULoad{Index: device.Index, Share: *reading.Share}
		if reading.UsedMemoryBytes != nil {
			measured.UsedMemoryBytes = *reading.UsedMemoryBytes
		}
		load.GPUs = append(load.GPUs, measured)
	}
	return load, nil
}
