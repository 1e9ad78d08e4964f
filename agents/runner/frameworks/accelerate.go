package frameworks

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// WithAccelerateFlags tells accelerate launch where it is, which it reads from no variable. Its flags
// overrule its configuration file, and the user's own overrule ours by coming later.
func WithAccelerateFlags(args []string, env map[string]string) []string {
	end := 0
	for i := 1; i < len(args) && end == 0; i++ {
		if filepath.Base(args[i-1]) == "accelerate" && args[i] == "launch" {
			end = i + 1
		}
	}
	if end == 0 {
		return args
	}
	nodes, _ := strconv.Atoi(env["NNODES"])
	workers, _ := strconv.Atoi(env["NPROC_PER_NODE"])
	flags := []string{
		"--num_machines", env["NNODES"], "--machine_rank", env["NODE_RANK"], "--num_processes", strconv.Itoa(nodes * workers),
		"--main_process_ip", env["MASTER_ADDR"], "--main_process_port", env["MASTER_PORT"],
	}
	if nodes*workers > 1 && wouldTrainAlone(args[end:], env) {
		flags = append(flags, "--multi_gpu")
	}
	return slices.Concat(args[:end], flags, args[end:])
}

var (
	modeFlag      = regexp.MustCompile(`^--(cpu|tpu|multi.gpu|use.(deepspeed|fsdp|megatron.lm))$`)
	configFlag    = regexp.MustCompile(`(?:^|\x00)--config.file[=\x00]([^\x00]+)`)
	undistributed = regexp.MustCompile(`distributed_type["']?: *["']?NO\b`)
)

func wouldTrainAlone(args []string, env map[string]string) bool {
	if slices.ContainsFunc(args, modeFlag.MatchString) {
		return false
	}
	cache := cmp.Or(env["XDG_CACHE_HOME"], filepath.Join(env["HOME"], ".cache"))
	path := filepath.Join(cmp.Or(env["HF_HOME"], filepath.Join(cache, "huggingface")), "accelerate/default_config.yaml")
	given := configFlag.FindStringSubmatch(strings.Join(args, "\x00"))
	if given != nil {
		path = given[1]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(env["PWD"], path)
	}
	config, err := os.ReadFile(path)
	return err != nil && given == nil || undistributed.Match(config)
}
