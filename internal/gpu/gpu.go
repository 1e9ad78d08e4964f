// Package gpu finds a machine's NVIDIA GPUs, and how busy they are.
package gpu

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/internal/node"
)

// List asks nvidia-smi. A machine without that program has no GPUs.
func List(ctx context.Context) ([]node.GPU, error) {
	output, err := query(ctx, "--query-gpu=index,uuid,memory.total,name") // the name comes last because it may hold a comma
	if err != nil {
		return nil, err
	}
	return parse(output)
}

// Users lists the processes that compute on any of the GPUs. Those that only draw, as a desktop does, are left out.
func Users(ctx context.Context, gpus []node.GPU) (users []node.Intruder, err error) {
	output, err := query(ctx, "--query-compute-apps=gpu_uuid,pid,process_name")
	for line := range strings.Lines(output) {
		fields := strings.SplitN(strings.TrimSpace(line), ", ", 3)
		at := slices.IndexFunc(gpus, func(gpu node.GPU) bool { return gpu.UUID == fields[0] })
		if len(fields) == 3 && at >= 0 && path.Base(fields[2]) != "nvidia-cuda-mps-server" { // which stays when its clients have gone
			pid, _ := strconv.Atoi(fields[1])
			users = append(users, node.Intruder{GPU: gpus[at].Index, PID: pid, Program: path.Base(fields[2])})
		}
	}
	return users, err
}

func query(ctx context.Context, fields string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, "nvidia-smi", fields, "--format=csv,noheader,nounits")
	command.WaitDelay = time.Second // a wrapper's child may hold the pipe open
	output, err := command.Output()
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("nvidia-smi failed (%w): %s", err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}

func parse(output string) ([]node.GPU, error) {
	var gpus []node.GPU
	for line := range strings.Lines(strings.TrimSpace(output)) {
		fields := strings.SplitN(strings.TrimSpace(line), ", ", 4)
		if len(fields) != 4 {
			return nil, fmt.Errorf("nvidia-smi printed %q where a GPU was expected", strings.TrimSpace(line))
		}
		mebibytes, _ := strconv.ParseInt(fields[2], 10, 64) // "[N/A]" where memory is unified
		gpus = append(gpus, node.GPU{Index: fields[0], UUID: fields[1], MemoryBytes: mebibytes << 20, Name: fields[3]})
	}
	return gpus, nil
}

// Visible applies a value of CUDA_VISIBLE_DEVICES as CUDA does: indexes or the
// beginnings of UUIDs, up to the first that names no GPU.
func Visible(gpus []node.GPU, devices string) []node.GPU {
	var visible []node.GPU
	for device := range strings.SplitSeq(devices, ",") {
		i := slices.IndexFunc(gpus, func(gpu node.GPU) bool { return names(device, gpu.Index, gpu.UUID) })
		if i < 0 || slices.Contains(visible, gpus[i]) {
			break
		}
		visible = append(visible, gpus[i])
	}
	return visible
}

func names(device, index, uuid string) bool {
	device = strings.TrimSpace(device)
	return index == device || strings.HasPrefix(device, "GPU-") && strings.HasPrefix(uuid, device)
}
