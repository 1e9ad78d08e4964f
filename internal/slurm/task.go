// Package slurm tells a process that Slurm has started what it has been given, and for how long.
package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/node"
)

// The variables by which an agent that serves an allocation tells the processes below it.
const (
	JobVariable        = "RANKYARD_SLURM_JOB"         // Slurm's id
	CoresVariable      = "RANKYARD_SLURM_CORES"       // the task's share
	SignalsAllVariable = "RANKYARD_SLURM_SIGNALS_ALL" // set where Ending.SignalsAll is
)

// Task is one of the processes of a step, or a batch script, as its variables describe it.
type Task map[string]string

// Find returns nil outside Slurm, and in the shell that salloc opens on a login node.
func Find(env map[string]string) Task {
	if env["SLURM_JOB_ID"] == "" || env["SLURMD_NODENAME"] == "" {
		return nil
	}
	return maps.Clone(env)
}

// Job returns Slurm's id of the job.
func (t Task) Job() string { return t["SLURM_JOB_ID"] }

func (t Task) number(name string) int {
	number, _ := strconv.Atoi(t[name]) // 0 where it is not set
	return number
}

// Name is one that no other task has, now or later: HOST-JOB, and as needed rRESTART, .STEP and -TASK.
// host replaces Slurm's name for the machine, unless it is empty.
func (t Task) Name(host string) string {
	name := cmp.Or(host, t["SLURMD_NODENAME"]) + "-" + t.Job()
	if restarts := t.number("SLURM_RESTART_COUNT"); restarts > 0 {
		name += fmt.Sprint("r", restarts)
	}
	if step := t["SLURM_STEP_ID"]; step != "0" {
		name += "." + cmp.Or(step, "batch")
	}
	if t.tasksOnHost() > 1 {
		name += fmt.Sprint("-", t.number("SLURM_LOCALID"))
	}
	return name
}

// tasksOnHost reads a list such as 2(x3),1. A batch script has none, and is alone.
func (t Task) tasksOnHost() int {
	host := t.number("SLURM_NODEID")
	for run := range strings.SplitSeq(t["SLURM_STEP_TASKS_PER_NODE"], ",") {
		tasks, hosts := 1, 1
		_, _ = fmt.Sscanf(run, "%d(x%d)", &tasks, &hosts) // it takes as much as there is
		if host -= hosts; host < 0 {
			return max(tasks, 1)
		}
	}
	return 1
}

// Cores returns the task's share of the step's, or fewer if it is bound to fewer.
func (t Task) Cores(bound int) int {
	share := max(cmp.Or(t.number("SLURM_CPUS_ON_NODE"), bound)/t.tasksOnHost(), 1)
	if t["SLURM_STEP_ID"] != "" { // a batch script has those of all its host's tasks
		share = min(share, cmp.Or(t.number("SLURM_CPUS_PER_TASK"), share))
	}
	return min(share, bound)
}

// GPUs picks the task's from those that nvidia-smi lists.
func (t Task) GPUs(listed []node.GPU) []node.GPU {
	// Where a cgroup hides the other GPUs, nvidia-smi and this variable both number the rest from 0.
	devices, told := t["CUDA_VISIBLE_DEVICES"]
	given := gpu.Visible(listed, devices)
	if global := cmp.Or(t["SLURM_STEP_GPUS"], t["SLURM_JOB_GPUS"]); !told && global != "" {
		if given = gpu.Visible(listed, global); len(listed) == strings.Count(global, ",")+1 {
			given = listed // these ids are never renumbered
		}
	}
	if len(given) < t.number("SLURM_GPUS_ON_NODE") {
		return given // Slurm has dealt them out
	}
	tasks, own := t.tasksOnHost(), t.number("SLURM_LOCALID")
	dealt := func(tasksBefore int) int { return min((len(given)*tasksBefore+tasks-1)/tasks, len(given)) }
	return given[dealt(own):dealt(own+1)]
}

// By these, Lightning, DeepSpeed, JAX and MPI would take a rank for the task, and the step for its world.
var misleading = []string{"SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", "OMPI_COMM_WORLD_"}

var harmless = []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_TMPDIR"}

// Bequest returns the variables that the processes below the task should inherit.
func (t Task) Bequest() map[string]string {
	env := maps.Clone(t)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return !slices.Contains(harmless, name) && slices.ContainsFunc(misleading, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	env[JobVariable], env[CoresVariable] = t.Job(), strconv.Itoa(t.Cores(runtime.NumCPU()))
	return env
}
