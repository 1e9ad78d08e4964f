//go:build linux

// Package usage measures the processor time, memory and GPUs that a node's ranks use.
//
// It starts no process: the runner would reap nvidia-smi, and could not end an attempt while that hung.
// The agent asks it, once for all jobs.
package usage

import (
	"math"
	"time"

	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/proctree"
)

const (
	shortestInterval, longestInterval = 2 * time.Second, 30 * time.Second
	// Samples leave memory out as often as it takes to spend at most a fiftieth of the time on it.
	memoryRestFactor, longestMemoryRest = 50, 5 * time.Minute
)

// Interval returns how long to wait for the next sample: a short job gets a curve, and a long one few points.
func Interval(elapsed time.Duration) time.Duration {
	return min(max(elapsed/100, shortestInterval), longestInterval)
}

// Rank is a child of this process.
type Rank struct {
	job.RankID
	PID  int
	GPUs []string // as in CUDA_VISIBLE_DEVICES
}

// Sampler is for one goroutine.
type Sampler struct {
	sampledAt     time.Time
	processorTime map[int]time.Duration // by PID, as of then
	shrank        map[int]bool          // then; a process that was only missed would now bring all its time back
	memoryDue     time.Time
}

// NewSampler returns a sampler of ranks that have started at a time.
func NewSampler(started time.Time) *Sampler {
	return &Sampler{sampledAt: started, processorTime: map[int]time.Duration{}, shrank: map[int]bool{}}
}

// Sample returns a record for each rank that is still there. It waits while a rank's memory is locked.
func (s *Sampler) Sample(ranks []Rank, gpus gpu.Readings, step int64) (records []job.Metrics) {
	pids := make([]int, len(ranks))
	for i, rank := range ranks {
		pids[i] = rank.PID
	}
	trees, now := proctree.Trees(pids), time.Now()
	withMemory := now.After(s.memoryDue)
	for _, rank := range ranks {
		tree, found := trees[rank.PID]
		if !found {
			continue
		}
		values, total := gpuValues(rank.GPUs, gpus, now), tree.ProcessorTime()
		used := total - s.processorTime[rank.PID] // an orphan takes its time along when it ends
		if used >= 0 && !s.shrank[rank.PID] {
			values[job.MetricCPU] = rounded(used.Seconds() / now.Sub(s.sampledAt).Seconds())
		}
		if s.processorTime[rank.PID], s.shrank[rank.PID] = total, used < 0; withMemory {
			values[job.MetricMemory] = job.Number(tree.MemoryBytes())
		}
		records = append(records, job.Metrics{Role: rank.Role, Rank: rank.Rank, Step: step, At: now, Values: values})
	}
	if s.sampledAt = now; withMemory {
		s.memoryDue = now.Add(min(memoryRestFactor*time.Since(now), longestMemoryRest))
	}
	return records
}

// gpuValues has a figure only if all the devices have it.
func gpuValues(devices []string, gpus gpu.Readings, now time.Time) map[string]job.Number {
	var share float64
	var bytes int64
	hasShare, hasBytes := len(devices) > 0, len(devices) > 0
	for _, device := range devices {
		reading := gpus.Of(device, now)
		if hasShare = hasShare && reading.Share != nil; hasShare {
			share += *reading.Share
		}
		if hasBytes = hasBytes && reading.UsedMemoryBytes != nil; hasBytes {
			bytes += *reading.UsedMemoryBytes
		}
	}
	values := map[string]job.Number{}
	if hasShare {
		values[job.MetricGPU] = rounded(share / float64(len(devices)))
	}
	if hasBytes {
		values[job.MetricGPUMemory] = job.Number(bytes)
	}
	return values
}

func rounded(value float64) job.Number { return job.Number(math.Round(1000*value) / 1000) }
