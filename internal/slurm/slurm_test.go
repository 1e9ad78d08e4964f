package slurm

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/node"
)

// task takes variables with _ for SLURM_ at their start.
func task(variables string) Task {
	variables = strings.ReplaceAll(" SLURMD_NODENAME=box _JOB_ID=7 _STEP_ID=0 "+variables, " _", " SLURM_")
	return Find(environ.Parse(strings.Fields(variables)))
}

func TestEveryTaskHasItsOwnName(t *testing.T) {
	assert.Nil(t, task("SLURMD_NODENAME="), "salloc's shell")
	assert.Equal(t, "gpu-7", task("").Name("gpu"))
	for variables, want := range map[string]string{
		"_STEP_TASKS_PER_NODE=1(x4) _NODEID=3":              "box-7",
		"_STEP_ID=2":                                        "box-7.2",
		"_STEP_ID= _TASKS_PER_NODE=4":                       "box-7.batch",
		"_RESTART_COUNT=1":                                  "box-7r1",
		"_STEP_TASKS_PER_NODE=2(x3),1 _NODEID=2 _LOCALID=1": "box-7-1",
		"_STEP_TASKS_PER_NODE=2(x3),1 _NODEID=3":            "box-7",
	} {
		assert.Equal(t, want, task(variables).Name(""), variables)
		assert.NoError(t, node.CheckName(want))
	}
}

func TestCores(t *testing.T) {
	for variables, want := range map[string]int{
		"_CPUS_ON_NODE=8":                            8,
		"_CPUS_ON_NODE=64":                           16, // it is bound to fewer
		"_CPUS_ON_NODE=8 _STEP_TASKS_PER_NODE=3":     2,
		"_CPUS_ON_NODE=1 _STEP_TASKS_PER_NODE=3":     1,
		"_CPUS_ON_NODE=8 _CPUS_PER_TASK=3":           3,
		"_CPUS_ON_NODE=8 _CPUS_PER_TASK=2 _STEP_ID=": 8,
	} {
		assert.Equal(t, want, task(variables).Cores(16), variables)
	}
}

func TestGPUs(t *testing.T) {
	for _, c := range []struct {
		listed          int
		variables, want string
	}{
		{4, "", ""},
		{4, "CUDA_VISIBLE_DEVICES=NoDevFiles", ""},
		{4, "CUDA_VISIBLE_DEVICES=2,3 _STEP_GPUS=2,3 _GPUS_ON_NODE=2", "23"},
		{2, "CUDA_VISIBLE_DEVICES=0,1 _STEP_GPUS=2,3 _GPUS_ON_NODE=2", "01"}, // in a cgroup
		{4, "_STEP_GPUS=2,3 _GPUS_ON_NODE=2", "23"},
		{2, "_JOB_GPUS=1,3 _GPUS_ON_NODE=2", "01"},
		{4, "CUDA_VISIBLE_DEVICES=2,3 _GPUS_ON_NODE=4 _STEP_TASKS_PER_NODE=2 _LOCALID=1", "23"}, // --gpus-per-task
		{4, "CUDA_VISIBLE_DEVICES=1,2,3 _GPUS_ON_NODE=3 _STEP_TASKS_PER_NODE=2 _LOCALID=0", "12"},
		{4, "CUDA_VISIBLE_DEVICES=1,2,3 _GPUS_ON_NODE=3 _STEP_TASKS_PER_NODE=2 _LOCALID=1", "3"},
		{4, "CUDA_VISIBLE_DEVICES=1 _GPUS_ON_NODE=1 _STEP_TASKS_PER_NODE=2 _LOCALID=1", ""},
	} {
		var listed []node.GPU
		for i := range c.listed {
			listed = append(listed, node.GPU{Index: strconv.Itoa(i)})
		}
		got := ""
		for _, device := range task(c.variables).GPUs(listed) {
			got += device.Index
		}
		assert.Equal(t, c.want, got, c.variables)
	}
}

func TestRanksAreNotTakenForTasks(t *testing.T) {
	want := map[string]string{"HOME": "/h", "SLURM_CONF": "/c", JobVariable: "7", CoresVariable: "1"}
	assert.Equal(t, want, task("HOME=/h _CONF=/c _CPUS_ON_NODE=1 _PROCID=1 PMIX_RANK=1 PMI_FD=9").Bequest())
}

func TestTerm(t *testing.T) {
	const answer = `JobId=71 ArrayJobId=7 JobState=RUNNING StartTime=10 EndTime=Unknown PreemptEligibleTime=10 PreemptTime=20
JobId=7 ArrayJobId=7 JobState=RUNNING StartTime=30 EndTime=90 PreemptEligibleTime=30 PreemptTime=None
JobId=72 ArrayJobId=7 JobState=COMPLETING StartTime=10 EndTime=20 PreemptTime=20`
	assert.Equal(t, Term{Start: time.Unix(30, 0), End: time.Unix(90, 0)}, termIn(answer, "7"))
	assert.Equal(t, Term{Start: time.Unix(10, 0), InGrace: true}, termIn(answer, "71"))
	assert.False(t, termIn(answer, "72").InGrace)

	t.Setenv("PATH", "")
	term, err := task("_JOB_START_TIME=30 _JOB_END_TIME=90").Term(t.Context())
	require.ErrorContains(t, err, "scontrol")
	assert.Equal(t, termIn(answer, "7"), term)
}
