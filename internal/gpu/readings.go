package gpu

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Reading is how busy one GPU is, whoever uses it. A figure is nil where nvidia-smi has none:
// the share under MIG, the memory where it is unified.
type Reading struct {
	Index           string   `json:"index"`
	UUID            string   `json:"uuid"`
	Share           *float64 `json:"share,omitempty"` // of the last second or less in which a kernel ran
	UsedMemoryBytes *int64   `json:"used_memory_bytes,omitempty"`
}

// Readings are those of all of a machine's GPUs at one time.
type Readings struct {
	At   time.Time `json:"at"`
	GPUs []Reading `json:"gpus"`
}

// Older readings are left over from an agent that has gone, or from before nvidia-smi hung.
const readingsLast = 10 * time.Second

// Read asks nvidia-smi.
func Read(ctx context.Context) (Readings, error) {
	output, err := query(ctx, "--query-gpu=index,uuid,utilization.gpu,memory.used")
	return Readings{At: time.Now(), GPUs: parseReadings(output)}, err
}

// In place of a number there may be "[N/A]", "[Not Supported]" or another reason in brackets.
func parseReadings(output string) (readings []Reading) {
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), ", ")
		if len(fields) != 4 {
			continue
		}
		reading := Reading{Index: fields[0], UUID: fields[1]}
		if percent, err := strconv.ParseUint(fields[2], 10, 64); err == nil && percent <= 100 {
			reading.Share = new(float64(percent) / 100)
		}
		if mebibytes, err := strconv.ParseUint(fields[3], 10, 32); err == nil {
			reading.UsedMemoryBytes = new(int64(mebibytes) << 20)
		}
		readings = append(readings, reading)
	}
	return readings
}

// Of returns the reading of a device, named as in CUDA_VISIBLE_DEVICES. It has no figures unless they are recent.
func (r Readings) Of(device string, now time.Time) Reading {
	at := slices.IndexFunc(r.GPUs, func(gpu Reading) bool { return names(device, gpu.Index, gpu.UUID) })
	if at < 0 || now.Sub(r.At).Abs() > readingsLast {
		return Reading{}
	}
	return r.GPUs[at]
}
