//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestALauncherStartsItsOwnWorkers(t *testing.T) {
	u := newUser(t, map[string]string{
		"config.yaml": "{compute_environment: LOCAL_MACHINE, distributed_type: MULTI_GPU, num_machines: 1, num_processes: 8, machine_rank: 0, mixed_precision: bf16}",
		"sum.py": `
import os, torch, torch.distributed as dist, rankyard as ry
dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
ry.log(1, total=total)
try:
    shared = ry.rank()
except ry.Error as error:
    shared = "can only log" in str(error)
if dist.get_rank() == dist.get_world_size() - 1:
    print(total.item(), os.getenv("ACCELERATE_MIXED_PRECISION"), shared)
dist.destroy_process_group()
`})
	u.boxes("a", "b")
	launch := func(command string) string { return u.ok(strings.Fields("run --nnodes 2 --launcher " + command)...) }
	assert.Equal(t, "2.0 bf16 1\n", launch("--nproc-per-node 1 accelerate launch --config_file config.yaml sum.py"))
	assert.Equal(t, "2.0 no 1\n", launch("--nproc-per-node 1 accelerate launch sum.py"))
	assert.Equal(t, "4.0 None True\n", launch("torchrun sum.py"))
	assert.Equal(t, []string{"0/2 2 $HOME", "1/2 2 $HOME"}, sortedLines(launch("echo $NODE_RANK/${NNODES} $NPROC_PER_NODE $HOME")))
	assert.NotRegexp(t, `(?m)^(RANK|LOCAL_RANK|WORLD_SIZE|TORCHELASTIC_\w+)=`, launch("env"))
}

func TestAGPUThatAnOutsideProcessHoldsIsNotFree(t *testing.T) {
	u := newUser(t, map[string]string{"users": "GPU-1, 4242, /opt/conda/bin/python\nGPU-0, 7, nvidia-cuda-mps-server\n", "bin/nvidia-smi": `#!/bin/sh
case $1 in
--query-compute-apps=*) cat "${0%/*}/../users" ;;
*) for i in 0 1 2; do echo "$i, GPU-$i, 81559, NVIDIA H100"; done ;;
esac
`})
	u = u.with("PATH="+u.folder+"/bin:"+os.Getenv("PATH"), "CUDA_VISIBLE_DEVICES")
	u.up()
	assert.Regexp(t, `2 of 3 .* outside process 4242 \(python\) holds GPU 1\n`, u.ok("nodes"))
	const show = "echo $CUDA_VISIBLE_DEVICES $NPROC_PER_NODE"
	assert.Equal(t, "0,2\n", u.ok(shell("--gpus-per-rank 2", show)...))
	assert.Equal(t, "0,2 2\n", u.ok(shell("--launcher", show)...))

	id := u.submit("--gpus-per-rank 3", show)
	u.awaitJob(id, "a reason", func(j client.Job) bool { return strings.Contains(j.Reason, "outside processes hold GPUs on local-0") })
	require.NoError(t, os.Truncate(filepath.Join(u.folder, "users"), 0))
	u.ok("wait", id)

	u.write(map[string]string{"users": "GPU-0, 1, a\nGPU-1, 1, a\nGPU-2, 1, a\n"})
	testkit.Await(t, "all GPUs to be taken", func() bool { return u.nodes()[0].FreeSlots == 0 })
	assert.Equal(t, "\n", u.ok(shell("--gpus-per-rank 0", show)...))
}
