package frameworks_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/agents/runner/frameworks"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestAccelerateIsToldWhereItIs(t *testing.T) {
	folder := t.TempDir()
	testkit.WriteFiles(t, folder, map[string]string{"lone.yaml": "distributed_type: 'NO'", "fsdp.yaml": "distributed_type: FSDP"})
	env := map[string]string{"NNODES": "2", "NPROC_PER_NODE": "4", "NODE_RANK": "1", "MASTER_ADDR": "a", "MASTER_PORT": "9", "PWD": folder, "HOME": folder}
	const place = "--num_machines 2 --machine_rank 1 --num_processes 8 --main_process_ip a --main_process_port 9"
	for given, want := range map[string]string{
		"torchrun accelerate":                            "torchrun accelerate",
		"uv run accelerate launch t.py":                  "uv run accelerate launch " + place + " --multi_gpu t.py",
		"bin/accelerate launch --use_fsdp t.py":          "bin/accelerate launch " + place + " --use_fsdp t.py",
		"accelerate launch --config_file fsdp.yaml t.py": "accelerate launch " + place + " --config_file fsdp.yaml t.py",
		"accelerate launch --config-file=lone.yaml t.py": "accelerate launch " + place + " --multi_gpu --config-file=lone.yaml t.py",
	} {
		assert.Equal(t, want, strings.Join(frameworks.WithAccelerateFlags(strings.Fields(given), env), " "))
	}
}
