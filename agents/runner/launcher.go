//go:build linux

package runner

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/agents/runner/frameworks"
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
	args = frameworks.WithAccelerateFlags(args, env)
	for i, arg := range args {
		args[i] = launcherMacro.ReplaceAllStringFunc(arg, func(macro string) string { return env[strings.Trim(macro, "${}")] })
	}
	return args
}
