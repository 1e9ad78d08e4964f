//go:build linux

package runner

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
)

var (
	// A launcher that saw these would take itself for a worker.
	workerVariable = regexp.MustCompile(`^((ROLE_|LOCAL_|GROUP_)?(RANK|WORLD_SIZE)|ROLE_NAME|TORCHELASTIC_.*)$`)
	launcherMacro  = regexp.MustCompile(`\$(\{(` + launcherVariables + `)\}|(` + launcherVariables + `)\b)`)
)

const launcherVariables = "NODE_RANK|NNODES|NPROC_PER_NODE|MASTER_ADDR|MASTER_PORT"

// adaptToLauncher turns a rank's environment into that of a command which starts its own workers.
func adaptToLauncher(env map[string]string, share job.Share, world job.World) {
	maps.DeleteFunc(env, func(name, _ string) bool { return workerVariable.MatchString(name) })
	env["NODE_RANK"], env["NNODES"], env["NPROC_PER_NODE"] = strconv.Itoa(share.NodeRank), strconv.Itoa(world.Nodes), strconv.Itoa(share.Workers)
	env["RANKYARD_LAUNCHER"] = "1"
	for name := range strings.SplitSeq(launcherVariables, "|") {
		env["PET_"+name] = env[name] // torchrun's defaults
	}
}

// launcherArgs fills in the variables, since no shell does.
func launcherArgs(args []string, env map[string]string) []string {
	args = withAccelerateFlags(args, env)
	for i, arg := range args {
		args[i] = launcherMacro.ReplaceAllStringFunc(arg, func(macro string) string { return env[strings.Trim(macro, "${}")] })
	}
	return args
}

// withAccelerateFlags tells accelerate launch where it is, which it reads from no variable. Its flags
// overrule its configuration file, and the user's own overrule ours by coming later.
func withAccelerateFlags(args []string, env map[string]string) []string {
	if len(args) < 2 || filepath.Base(args[0]) != "accelerate" || args[1] != "launch" {
		return args
	}
	flags := []string{"--num_machines", "$NNODES", "--machine_rank", "$NODE_RANK", "--main_process_ip", "$MASTER_ADDR", "--main_process_port", "$MASTER_PORT"}
	nodes, _ := strconv.Atoi(env["NNODES"])
	workers, _ := strconv.Atoi(env["NPROC_PER_NODE"])
	if nodes*workers > 1 && !accelerateHasMode(args, env) {
		flags = append(flags, "--multi_gpu") // or nodes with one GPU would each train alone
	}
	return slices.Concat(args[:2], flags, []string{"--num_processes", strconv.Itoa(nodes * workers)}, args[2:])
}

var accelerateMode = regexp.MustCompile(`^--(config.file|cpu|tpu|multi.gpu|use.(deepspeed|fsdp|megatron.lm))(=|$)`)

func accelerateHasMode(args []string, env map[string]string) bool {
	home := cmp.Or(env["HF_HOME"], filepath.Join(cmp.Or(env["XDG_CACHE_HOME"], "~/.cache"), "huggingface"))
	_, err := os.Stat(absolute(filepath.Join(home, "accelerate/default_config.yaml"), env["PWD"]))
	return err == nil || slices.ContainsFunc(args, accelerateMode.MatchString)
}
