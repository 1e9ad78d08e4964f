//go:build linux

package nodedir

import (
	"os"
	"path/filepath"

	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/gpu"
)

func (n Node) gpuReadingsPath() string { return filepath.Join(n.readings(), "gpus.json") }

// SaveGPUReadings leaves the agent's latest readings for its runners.
func (n Node) SaveGPUReadings(readings gpu.Readings) error {
	if err := os.MkdirAll(n.readings(), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSONUnsynced(n.gpuReadingsPath(), readings)
}

// GPUReadings returns what was saved last, which may be old, or nothing.
func (n Node) GPUReadings() (readings gpu.Readings) {
	_ = atomicfile.ReadJSON(n.gpuReadingsPath(), &readings) // a node without GPUs has no such file
	return readings
}
