package runflags

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/internal/job"
)

// torchrun holds the flags of torch.distributed.run.
type torchrun struct {
	names []string

	nodes, ranksPerNode, role, runID, shutdownTimeout, tee string
	maxRestarts, nodeRank, masterPort                      int
	module, noPython, runPath, virtualLocalRank            bool
	localRanks                                             []int
}

// needless lists the flags that are accepted and do nothing, by the reason why.
var needless = []struct {
	flags  []string
	reason string
}{
	{
		[]string{"standalone", "rdzv-backend", "rdzv-endpoint", "rdzv-id", "rdzv-conf", "master-addr", "master-port", "local-addr", "node-rank"},
		"not needed: Rankyard brings the ranks together itself",
	},
	{
		[]string{"log-dir", "redirects", "logs-specs", "duplicate-stdout-filters", "duplicate-stderr-filters"},
		"not needed: every rank's output is kept, and rankyard logs shows it",
	},
	{
		[]string{
			"monitor-interval", "start-method", "event-log-handler", "signals-to-handle", "numa-binding",
			"log-line-prefix-template", "exit-barrier-timeout", "print-completion",
		},
		"accepted, with no effect",
	},
}

func (t *torchrun) register(into *pflag.FlagSet) {
	set := pflag.NewFlagSet("torchrun", pflag.ContinueOnError)
	set.StringVar(&t.nodes, "nnodes", "1", "the `number` of nodes, or MIN:MAX")
	set.StringVar(&t.ranksPerNode, "nproc-per-node", "1", "the `number` of ranks on each node, or auto, cpu or gpu")
	set.IntVar(&t.maxRestarts, "max-restarts", 0, "how often to restart all ranks after a failure")
	set.StringVar(&t.role, "role", "default", "the role's `name`")
	set.BoolVarP(&t.module, "module", "m", false, "run a module, as python -m does")
	set.BoolVar(&t.noPython, "no-python", false, "run a program that is not a Python script")
	set.BoolVar(&t.virtualLocalRank, "virtual-local-rank", false, "show each rank only its own GPUs, with LOCAL_RANK=0")
	set.IntSliceVar(&t.localRanks, "local-ranks-filter", nil, "print the output of these local `ranks` only")
	set.BoolVar(&t.runPath, "run-path", false, "")
	set.StringVar(&t.shutdownTimeout, "shutdown-timeout", "", "")
	set.StringVarP(&t.tee, "tee", "t", "0", "")
	set.StringVar(&t.runID, "rdzv-id", "", "")
	set.IntVar(&t.nodeRank, "node-rank", 0, "")
	set.IntVar(&t.masterPort, "master-port", 0, "")
	set.Bool("standalone", false, "")
	set.StringP("redirects", "r", "", "")
	for _, group := range needless {
		for _, name := range group.flags {
			if set.Lookup(name) == nil {
				set.String(name, "", "")
			}
		}
	}
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Usage == ""
		t.names = append(t.names, flag.Name)
	})
	into.AddFlagSet(set)
	into.SetNormalizeFunc(t.normalize)
}

// normalize takes both spellings and, as argparse does, any unambiguous beginning
// of a name: --nproc and --nnode are common in the wild.
func (t *torchrun) normalize(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	name = strings.ReplaceAll(name, "_", "-")
	matches := slices.DeleteFunc(slices.Clone(t.names), func(full string) bool { return !strings.HasPrefix(full, name) })
	if len(matches) == 1 {
		name = matches[0]
	}
	return pflag.NormalizedName(name)
}

// takeDefaultsFromEnvironment reads PET_NNODES and its like, as torchrun does.
func (t *torchrun) takeDefaultsFromEnvironment(set *pflag.FlagSet) error {
	for _, name := range t.names {
		variable := "PET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !set.Changed(name) {
			if err := set.Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

func (t *torchrun) notices(set *pflag.FlagSet) ([]string, error) {
	if t.nodeRank != 0 {
		return nil, fmt.Errorf("--node-rank %d: one submission starts the ranks on all nodes, so run this once, "+
			"from any machine, with --nnodes and without --node-rank", t.nodeRank)
	}
	var notices []string
	for _, group := range needless {
		if given := slices.DeleteFunc(slices.Clone(group.flags), func(name string) bool { return !set.Changed(name) }); len(given) > 0 {
			notices = append(notices, "--"+strings.Join(given, ", --")+": "+group.reason)
		}
	}
	return notices, nil
}

func (t *torchrun) command(args []string) ([]string, error) {
	switch {
	case t.runPath:
	case t.module && t.noPython:
		return nil, errors.New("--module and --no-python exclude each other")
	case t.module:
		return append([]string{"python", "-m"}, args...), nil
	case t.noPython:
		return args, nil
	}
	return append([]string{"python"}, args...), nil
}

func (t *torchrun) apply(name string, spec *job.Spec) (err error) {
	if (name == "nnodes" || name == "nproc-per-node") && len(spec.Roles) > 1 {
		return errors.New("the job has several roles; set this for each in the job file")
	}
	switch name {
	case "nnodes":
		spec.Roles[0].Nodes, err = job.ParseNodeRange(t.nodes)
	case "nproc-per-node":
		spec.Roles[0].RanksPerNode, err = job.ParseRankCount(t.ranksPerNode)
	case "max-restarts":
		spec.MaxRestarts = t.maxRestarts
	case "virtual-local-rank":
		spec.VirtualLocalRank = t.virtualLocalRank
	case "shutdown-timeout":
		spec.Grace, err = job.ParseDuration(t.shutdownTimeout)
	case "master-port": // for a script that has the port written into it
		spec.MasterPort = t.masterPort
	case "rdzv-id":
		spec.Env, err = withPairs(spec.Env, []string{"TORCHELASTIC_RUN_ID=" + t.runID}, nil)
	}
	return err
}

// LocalRanks returns the local ranks whose output is wanted, or nil for all.
func (t *torchrun) LocalRanks() []int { return t.localRanks }

// Tees reports whether --tee asks for output with each rank's name before it.
func (t *torchrun) Tees() bool {
	streams, err := strconv.Atoi(t.tee)
	return err != nil || streams != 0
}
