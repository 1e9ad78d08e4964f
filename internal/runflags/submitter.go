package runflags

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
)

// AddSubmitter fills in what a job takes from where it is submitted: the interpreter
// and, on the local cluster, the folder and the environment, as under torchrun.
// If spec.Ship is set afterwards, the folder is still to be shipped.
func AddSubmitter(spec *job.Spec, folder string, local bool) (notices []string) {
	switch {
	case spec.Ship || spec.Bundle != "" || spec.Workdir != "":
	case spec.InPlace || local:
		spec.Workdir = folder
	default:
		spec.Ship = true
	}
	if spec.Python == "" {
		spec.Python = ownInterpreter()
		// An environment in the folder is never shipped, so it is the one that the setup makes.
		if inFolder, err := filepath.Rel(folder, spec.Python); err == nil && filepath.IsLocal(inFolder) && spec.Ship && spec.Setup != "" {
			spec.Python = inFolder
		}
	}
	return AddEnvironment(spec, folder, local)
}

// AddEnvironment is the part of AddSubmitter that an ended job has not kept.
func AddEnvironment(spec *job.Spec, _ string, local bool) (notices []string) {
	if !local || spec.Ship || spec.BaseEnv != nil {
		return nil
	}
	spec.BaseEnv = environ.Parse(os.Environ())
	for key, value := range spec.BaseEnv {
		if !utf8.ValidString(key + value) {
			delete(spec.BaseEnv, key)
			notices = append(notices, "the variable "+key+" is not UTF-8, and is not passed on")
		}
	}
	countChosenGPUs(spec)
	return notices
}

// ownInterpreter keeps links as they are: a virtual environment's python is one.
func ownInterpreter() string {
	for _, name := range []string{os.Getenv("PYTHON_EXEC"), "python", "python3"} {
		if path, err := exec.LookPath(name); err == nil {
			path, _ = filepath.Abs(path)
			return path
		}
	}
	return ""
}

// countChosenGPUs makes auto and gpu mean the GPUs that CUDA_VISIBLE_DEVICES leaves.
func countChosenGPUs(spec *job.Spec) {
	devices := spec.BaseEnv["CUDA_VISIBLE_DEVICES"]
	if devices == "" || strings.HasPrefix(devices, "-") {
		return
	}
	for i, role := range spec.Roles {
		if per := role.RanksPerNode.Per; (per == job.PerGPU || per == job.PerGPUOrCPU) && spec.GPUsFor(role) == nil {
			spec.Roles[i].RanksPerNode = job.RankCount{Exactly: len(strings.Split(strings.TrimRight(devices, ","), ","))}
		}
	}
}
