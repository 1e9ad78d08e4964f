package doctor

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/rankyard/rankyard/internal/gpu"
	"github.com/rankyard/rankyard/internal/words"
)

// checkGPUs also returns how many the driver lists. The file system is the machine's /sys.
func checkGPUs(ctx context.Context, sys fs.FS, python interpreter) (Finding, int) {
	gpus, err := gpu.List(ctx)
	count := len(gpus)
	switch {
	case err != nil:
		return GPUs.found(Failed, "%.500s", err).remedy("reboot if the driver was upgraded, or else install it again; then restart the agent"), 0
	case count == 0 && hasNVIDIACard(sys):
		return GPUs.found(Warning, "there is an NVIDIA card, but no nvidia-smi on PATH lists it").
			remedy("install NVIDIA's driver, or start the container with --gpus all; then restart the agent"), 0
	case count == 0:
		return GPUs.found(OK, "no GPUs, so slots are cores"), 0
	case python.Torch != "" && python.CUDA == "":
		return GPUs.found(Failed, "PyTorch %s is built without CUDA, and cannot use %s", python.Torch, words.Count(count, "GPU")).
			remedy("install a build for CUDA: https://pytorch.org/get-started/locally"), count
	case python.Torch != "" && !python.Usable:
		return GPUs.found(Failed, "PyTorch %s, for CUDA %s, finds no GPU. %.500s", python.Torch, python.CUDA, python.Complaint).
			remedy("upgrade the driver until nvidia-smi shows CUDA %s or later, or install a PyTorch for an older CUDA", python.CUDA), count
	}
	return GPUs.found(OK, "%d x %s", count, gpus[0].Name), count
}

func hasNVIDIACard(sys fs.FS) bool {
	const nvidia, displayController = "0x10de", "0x03"
	devices, _ := fs.Glob(sys, "bus/pci/devices/*")
	for _, device := range devices {
		vendor, _ := fs.ReadFile(sys, path.Join(device, "vendor"))
		class, _ := fs.ReadFile(sys, path.Join(device, "class"))
		if strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayController) {
			return true
		}
	}
	return false
}
