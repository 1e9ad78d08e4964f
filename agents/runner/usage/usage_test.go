//go:build linux

package usage

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

// startRank returns when the script has ended. Its processes then wait for the test's end.
func startRank(t *testing.T, script string) []Rank {
	command := exec.Command(testkit.Python(t), "-c", "import os, time\n"+script+"\nprint(flush=True)\nos.read(0, 1)")
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		assert.NoError(t, input.Close())
		assert.NoError(t, command.Wait())
	})
	require.True(t, bufio.NewScanner(output).Scan())
	return []Rank{{PID: command.Process.Pid}}
}

func TestPagesThatWorkersShareCountOnce(t *testing.T) {
	ranks := startRank(t, `
shared, (heard, tell) = b"x" * (100 << 20), os.pipe()
for _ in range(4):
    if os.fork() == 0:
        own = b"y" * (25 << 20)
        os.write(tell, b".")
        os.read(0, 1)
        os._exit(0)
    os.read(heard, 1)`)
	records := NewSampler(time.Now()).Sample(ranks, gpu.Readings{}, 0)
	assert.InDelta(t, 220<<20, float64(records[0].Values[job.MetricMemory]), 20<<20)
}

func TestAWorkerOfAnyThreadCounts(t *testing.T) {
	ranks := startRank(t, `
import threading
heard, tell = os.pipe()
def start_worker():
    if os.fork() == 0:
        own = b"y" * (100 << 20)
        os.write(tell, b".")
        os.read(0, 1)
        os._exit(0)
    os.wait()
threading.Thread(target=start_worker).start()
os.read(heard, 1)`)
	records := NewSampler(time.Now()).Sample(ranks, gpu.Readings{}, 0)
	assert.InDelta(t, 115<<20, float64(records[0].Values[job.MetricMemory]), 20<<20)
}

func TestWorkersTimeCountsOnceAlsoWhenTheyHaveEnded(t *testing.T) {
	started := time.Now()
	ranks := startRank(t, `
for leave_a_zombie in (0, os.WNOWAIT):
    if (worker := os.fork()) == 0:
        while time.process_time() < 0.5:
            pass
        os._exit(0)
    os.waitid(os.P_PID, worker, os.WEXITED | leave_a_zombie)`)
	sampler := NewSampler(started)
	first := sampler.Sample(ranks, gpu.Readings{}, 0)[0]
	assert.InDelta(t, 1.2, float64(first.Values[job.MetricCPU])*first.At.Sub(started).Seconds(), 0.28)
	testkit.Await(t, "a sample of idleness", func() bool {
		cores, measured := sampler.Sample(ranks, gpu.Readings{}, 0)[0].Values[job.MetricCPU]
		return measured && cores == 0
	})
}

func TestAMissedWorkerMakesAGapAndNoSpike(t *testing.T) {
	ranks, sampler := startRank(t, ""), NewSampler(time.Now())
	sampler.processorTime[ranks[0].PID] = time.Hour // as with a worker that the next look misses
	var measured []bool
	for range 3 {
		_, has := sampler.Sample(ranks, gpu.Readings{}, 0)[0].Values[job.MetricCPU]
		measured = append(measured, has)
	}
	assert.Equal(t, []bool{false, false, true}, measured)
}

func TestGPUFiguresAreWholeOrAbsent(t *testing.T) {
	now := time.Now()
	gpus := gpu.Readings{At: now, GPUs: []gpu.Reading{
		{Index: "0", Share: new(0.5), UsedMemoryBytes: new(int64(3))}, {Index: "1", Share: new(1.0), UsedMemoryBytes: new(int64(4))},
		{Index: "2", UsedMemoryBytes: new(int64(5))},
	}}
	assert.Equal(t, map[string]job.Number{job.MetricGPU: 0.75, job.MetricGPUMemory: 7}, gpuValues([]string{"0", "1"}, gpus, now))
	assert.Equal(t, map[string]job.Number{job.MetricGPUMemory: 8}, gpuValues([]string{"2", "0"}, gpus, now))
	assert.Empty(t, gpuValues(nil, gpus, now))
}

func TestSamplesThinOutAsAJobAges(t *testing.T) {
	for elapsed, want := range map[time.Duration]time.Duration{0: 2 * time.Second, 10 * time.Minute: 6 * time.Second, 24 * time.Hour: 30 * time.Second} {
		assert.Equal(t, want, Interval(elapsed))
	}
}
