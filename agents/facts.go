//go:build linux

package agents

import (
	"cmp"
	"context"
	"net"
	"os"
	"runtime"
	"slices"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/version"
)

func gatherFacts(ctx context.Context, config Config) node.Facts {
	gpus, err := gpu.List(ctx)
	if err != nil {
		config.Log.Warn("going on without GPUs", "error", err)
	}
	cpus := runtime.NumCPU() // honours the affinity mask
	if config.Slurm != nil {
		if cpus, gpus = config.Slurm.Cores(cpus), config.Slurm.GPUs(gpus); len(gpus) == 0 {
			_ = os.Setenv("CUDA_VISIBLE_DEVICES", "") // or ranks would help themselves to other jobs'
		}
	} else if devices, limited := os.LookupEnv("CUDA_VISIBLE_DEVICES"); limited {
		gpus = gpu.Visible(gpus, devices)
	}
	return node.Facts{
		Slots: cmp.Or(config.Slots, len(gpus), cpus), CPUs: cpus, GPUs: gpus,
		Version: version.String(), DataPlane: wire.DataPlane, AgentPID: os.Getpid(),
	}
}

// factsFor adds what may differ from one connection to the next.
func (a *agent) factsFor(connection net.Addr) node.Facts {
	facts := a.facts
	facts.Intruders = *a.intruders.Load()
	facts.Address = cmp.Or(a.Advertise, connection.(*net.TCPAddr).IP.String())
	facts.Addresses = []string{facts.Address}
	assigned, _ := net.InterfaceAddrs()
	for _, address := range assigned {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && !slices.Contains(facts.Addresses, network.IP.String()) {
			facts.Addresses = append(facts.Addresses, network.IP.String())
		}
	}
	return facts
}
