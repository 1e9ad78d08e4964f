//go:build linux

package runner

import (
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/agents/runner/frameworks"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/slurm"
)

// torchrun puts a worker's local rank in the place of this in its arguments.
var localRankMacro = regexp.MustCompile(`\$\{local_rank\}|\$local_rank\b`)

func (p program) argsFor(localRank int) []string {
	args := slices.Clone(p.args)
	for i := 1; i < len(args); i++ {
		args[i] = localRankMacro.ReplaceAllLiteralString(args[i], strconv.Itoa(localRank))
	}
	return args
}

// environment gives a rank the variables that torchrun's workers get.
func (a *attempt) environment(share job.Share, localRank int) map[string]string {
	env := a.defaults()
	maps.Copy(env, a.programs[share.Role].env)
	world, rank := a.Worlds[share.Role], share.FirstRank+localRank
	for name, number := range map[string]int{
		"RANK": rank, "ROLE_RANK": rank, "LOCAL_RANK": localRank, "GROUP_RANK": share.NodeRank,
		"WORLD_SIZE": world.Size, "ROLE_WORLD_SIZE": world.Size, "LOCAL_WORLD_SIZE": share.Ranks, "GROUP_WORLD_SIZE": world.Nodes,
		"MASTER_PORT": world.MasterPort, "TORCHELASTIC_RESTART_COUNT": a.Attempt, "TORCHELASTIC_MAX_RESTARTS": a.Spec.MaxRestarts,
		"RANKYARD_ATTEMPT": a.Attempt,
	} {
		env[name] = strconv.Itoa(number)
	}
	maps.Copy(env, map[string]string{
		"ROLE_NAME": share.Role, "MASTER_ADDR": world.MasterAddr,
		"TORCHELASTIC_ERROR_FILE":      a.state.ErrorFile(a.Attempt, share.Role, rank),
		"TORCHELASTIC_USE_AGENT_STORE": "True",
		"RANKYARD_JOB":                 a.Job, "RANKYARD_NODE": a.Node, "PWD": a.folder,
	})
	if a.Spec.Store == job.StoreInRank0 {
		env["TORCHELASTIC_USE_AGENT_STORE"] = "False"
	}
	if a.Spec.VirtualLocalRank {
		env["LOCAL_RANK"] = "0"
	}
	if os.Getenv(slurm.SignalsAllVariable) != "" {
		env["RANKYARD_STOP_NOTICE"] = a.state.StopNotice()
	}
	a.assignGPUs(env, share, localRank)
	maps.Copy(env, a.plane.Environment(a.firstIndex(share.Role)+rank))
	maps.Copy(env, a.eventFiles.Environment(share.Role, rank))
	env["PYTHONPATH"] = strings.TrimSuffix(a.sdkPath+":"+env["PYTHONPATH"], ":") // first, so that it is this runner's SDK
	if a.Spec.Launcher {
		adaptToLauncher(env, share, world)
	}
	frameworks.Inform(env, world.Nodes, max(share.Ranks, share.Workers))
	return env
}

// defaults are the variables that a user's own values replace.
func (a *attempt) defaults() map[string]string {
	env := map[string]string{
		"PYTHONUNBUFFERED":                "1", // torchrun passes -u
		"TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
		"TORCHELASTIC_RUN_ID":             a.Job,
		"TORCHELASTIC_SIGNALS_TO_HANDLE":  "SIGTERM,SIGINT,SIGHUP,SIGQUIT",
	}
	if len(a.Shares) > 1 || a.Shares[0].Ranks > 1 {
		env["OMP_NUM_THREADS"] = "1"
	} else if cores := os.Getenv(slurm.CoresVariable); cores != "" {
		env["OMP_NUM_THREADS"] = cores // not every cluster binds a task to its own
	}
	maps.Copy(env, a.interfaceVariables)
	return env
}

// assignGPUs shows a rank all of its job's GPUs on the node, its role's first, so
// that cuda:LOCAL_RANK is its own.
func (a *attempt) assignGPUs(env map[string]string, share job.Share, localRank int) {
	if chosen, picked := a.Spec.BaseEnv["CUDA_VISIBLE_DEVICES"]; picked {
		// The submitter's choice on their own machine holds, as under torchrun.
		if devices := strings.Split(chosen, ","); a.Spec.VirtualLocalRank {
			env["CUDA_VISIBLE_DEVICES"] = devices[localRank%len(devices)]
		}
		return
	}
	if !a.HasGPUs {
		return
	}
	gpus := append(job.GPUs(share), job.GPUs(a.Shares...)...)
	if a.Spec.VirtualLocalRank {
		gpus = share.GPUsOf(localRank)
	}
	var distinct []string
	for _, gpu := range gpus {
		if !slices.Contains(distinct, gpu) {
			distinct = append(distinct, gpu)
		}
	}
	env["CUDA_VISIBLE_DEVICES"] = strings.Join(distinct, ",")
	env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID" // the order of nvidia-smi's indexes
}

// interfaceVariables keep Gloo, NCCL and TensorPipe from looking up the host's name.
// There are none if no interface has the address, as behind NAT.
func interfaceVariables(address string) map[string]string {
	interfaces, _ := net.Interfaces()
	ip := net.ParseIP(address)
	at := slices.IndexFunc(interfaces, func(candidate net.Interface) bool {
		addresses, _ := candidate.Addrs()
		return slices.ContainsFunc(addresses, func(assigned net.Addr) bool {
			network, ok := assigned.(*net.IPNet)
			return ok && (network.IP.Equal(ip) || ip.IsLoopback() && network.Contains(ip))
		})
	})
	if at < 0 {
		return nil
	}
	name := interfaces[at].Name
	forNCCL := name
	if slices.ContainsFunc(interfaces, func(other net.Interface) bool { return other.Name != name && strings.HasPrefix(other.Name, name) }) {
		forNCCL = "=" + name // or else NCCL takes eth1 to mean eth10 too
	}
	return map[string]string{"GLOO_SOCKET_IFNAME": name, "TP_SOCKET_IFNAME": name, "NCCL_SOCKET_IFNAME": forNCCL}
}
