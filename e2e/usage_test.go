//go:build linux

package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

// It hangs for as long as there is a file named hang.
const measuringSMI = `#!/bin/sh
cd "${0%/*}/.."
case $1 in
--query-compute-apps=*) ;;
*utilization.gpu*)
	[ -e hang ] && echo >> hung
	while [ -e hang ]; do sleep 0.05; done
	printf '%s\n' '0, GPU-0, 20, 1024' '1, GPU-1, 80, 2048' '2, GPU-2, [N/A], [N/A]' ;;
*) for i in 0 1 2; do echo "$i, GPU-$i, 81559, NVIDIA H100"; done ;;
esac
`

func newMeasuredCluster(t *testing.T, files map[string]string) charter {
	u := newUser(t, files)
	u.write(map[string]string{"bin/nvidia-smi": measuringSMI})
	u = u.with("PATH="+u.folder+"/bin:"+os.Getenv("PATH"), "CUDA_VISIBLE_DEVICES")
	cluster := u.up()
	api, err := client.Connect(cluster.URL, cluster.Token)
	require.NoError(t, err)
	return charter{u, api}
}

func (c charter) series(id, name string, rank int) []client.MetricPoint {
	points, err := client.All[client.MetricPoint](func(cursor *string) (*http.Response, error) {
		return c.api.ListMetricPoints(c.t.Context(), id, &client.ListMetricPointsParams{Name: &name, Rank: &rank, Cursor: cursor})
	})
	require.NoError(c.t, err)
	return points
}

func (c charter) awaitPoint(id, name string, rank int, wanted func(step int64, value float64) bool) {
	c.awaitJob(id, "a point of "+name, func(client.Job) bool {
		return slices.ContainsFunc(c.series(id, name, rank), func(p client.MetricPoint) bool { return wanted(p.Step, float64(p.Value)) })
	})
}

func TestRanksUsageBecomesMetrics(t *testing.T) {
	c := newMeasuredCluster(t, map[string]string{"fit.py": `
import os, signal, rankyard as ry
ry.log(7, **{"rankyard/cpu_cores": -1})
if ry.rank() == 1 and os.fork() == 0 and (os.fork() == 0 or os._exit(0)):  # an orphan does the work
    held = b"x" * (200 << 20)
    os.nice(10)
    while True:
        pass
signal.pause()
`})
	id := strings.TrimSpace(c.ok("run", "--detach", "--nproc-per-node", "2", "fit.py"))
	c.awaitPoint(id, job.MetricMemory, 1, func(step int64, bytes float64) bool { return step == 7 && bytes > 200<<20 })
	c.awaitPoint(id, job.MetricCPU, 1, func(_ int64, cores float64) bool { return cores > 0 })
	c.awaitPoint(id, job.MetricCPU, 0, func(_ int64, cores float64) bool { return cores == 0 })
	c.awaitPoint(id, job.MetricGPU, 0, func(_ int64, share float64) bool { return share == 0.2 })
	c.awaitPoint(id, job.MetricGPUMemory, 1, func(_ int64, bytes float64) bool { return bytes == 2<<30 })
	for _, p := range c.series(id, job.MetricMemory, 0) {
		assert.Less(t, float64(p.Value), float64(200<<20))
	}
	assert.Equal(t, []string{"0/0 user/rankyard/cpu_cores 7 -1", "0/1 user/rankyard/cpu_cores 7 -1"}, c.chart(id))
	c.ok("cancel", id)

	plain := c.submit("--gpus-per-rank 0", "await never")
	c.awaitPoint(plain, job.MetricMemory, 0, func(step int64, bytes float64) bool { return step == 0 && bytes > 0 })
	assert.Empty(t, c.series(plain, job.MetricGPU, 0))
	assert.Nil(t, c.job(plain).Attempts[0].Step, "a sample is no progress")
}

func TestNodesSayTheirLoadAndJobsEndWhileNvidiaSMIHangs(t *testing.T) {
	c := newMeasuredCluster(t, nil)
	var load *client.Load
	testkit.Await(t, "the GPUs' load", func() bool {
		load = c.nodes()[0].Load
		return load != nil && len(load.GPUs) > 0
	})
	assert.Equal(t, []client.GPULoad{{Index: "0", Share: 0.2, UsedMemoryBytes: 1 << 30}, {Index: "1", Share: 0.8, UsedMemoryBytes: 2 << 30}}, load.GPUs)
	assert.True(t, load.CPUShare >= 0 && load.CPUShare <= 1 && load.UsedMemoryBytes > 0 && load.UsedMemoryBytes < load.MemoryBytes, "%+v", load)
	assert.Regexp(t, `CPU \d+%, memory \d+%, GPU 50%`, c.ok("nodes"))

	c.signal("hang")
	c.awaitFile("hung", 1)
	id := c.submit("", "await go")
	c.awaitPoint(id, job.MetricMemory, 0, func(int64, float64) bool { return true })
	testkit.Await(t, "a load without the GPUs' old figures", func() bool {
		load = c.nodes()[0].Load
		return load != nil && len(load.GPUs) == 0
	})
	c.signal("go")
	c.ok("wait", id)
}
