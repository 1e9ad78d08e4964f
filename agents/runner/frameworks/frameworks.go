// Package frameworks tells training frameworks what they do not take from torchrun's variables.
// Without it, each rank would train a model of its own, and say nothing.
package frameworks

import (
	"os"
	"slices"
	"strconv"
)

// These show an accelerator that PyTorch may use, though nvidia-smi has not listed it.
var acceleratorDevices = []string{"/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/accel"}

// Inform adds defaults to the environment of a process that is one of several. A script's own arguments overrule them.
func Inform(env map[string]string, nodes, perNode int) {
	if nodes*perNode <= 1 {
		return
	}
	// Lightning assumes one node.
	defaults := map[string]string{"PL_TRAINER_NUM_NODES": strconv.Itoa(nodes), "PL_TRAINER_DEVICES": strconv.Itoa(perNode)}
	// Accelerate, and so Hugging Face's Trainer, joins ranks on CPUs only if it is told that it is on them.
	if onCPUs(env) {
		defaults["ACCELERATE_USE_CPU"] = "true"
	}
	for name, value := range defaults {
		if _, chosen := env[name]; !chosen {
			env[name] = value
		}
	}
}

func onCPUs(env map[string]string) bool {
	if visible, limited := env["CUDA_VISIBLE_DEVICES"]; limited {
		return visible == ""
	}
	return !slices.ContainsFunc(acceleratorDevices, func(device string) bool {
		_, err := os.Stat(device)
		return err == nil
	})
}
