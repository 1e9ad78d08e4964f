// Package runflags turns the arguments of rankyard run, which are torchrun's and
// our own, into a job's spec.
package runflags

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
)

// Flags holds the parsed flags that shape a job.
type Flags struct {
	torchrun
	set *pflag.FlagSet

	file, name, grace, hangTimeout, python, setup, store, on string
	labels, env, envFiles, links                             []string
	priority, gpusPerRank                                    int
	ship, inPlace, restartable, cold, launcher               bool
}

// Register defines the flags on a set, after any others that it will have.
func Register(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	set.StringVarP(&f.file, "file", "f", "", "read the job from a YAML `file`; flags override its keys")
	set.StringVar(&f.name, "name", "", "the job's name (default: the script's)")
	set.StringArrayVar(&f.labels, "label", nil, "label the job `KEY=VALUE`")
	set.IntVar(&f.priority, "priority", 0, "a higher priority runs first")
	set.StringVar(&f.grace, "grace", job.DefaultGrace.String(), "`time` from SIGTERM to SIGKILL")
	set.BoolVar(&f.restartable, "restartable", false, "the script resumes by itself, so it may be preempted, resized or moved")
	set.StringVar(&f.hangTimeout, "hang-timeout", "", "fail an attempt that makes no progress for this `time` (default: never)")
	set.BoolVar(&f.cold, "cold", false, "start each rank as a new interpreter, not by forking a warm one")
	set.StringArrayVar(&f.env, "env", nil, "set a variable with `KEY=VALUE`, or pass yours on with KEY")
	set.StringArrayVar(&f.envFiles, "env-file", nil, "set the variables in a .env `file`")
	set.StringVar(&f.setup, "setup", "", "a shell `command` to run once on each node, before the ranks")
	set.StringArrayVar(&f.links, "link", nil, "link a path on each node into the job's folder, as `NAME=PATH`")
	set.BoolVar(&f.launcher, "launcher", false, "run one command on each node, which starts its own workers")
	set.StringVar(&f.python, "python", "", "the interpreter's `path` on the nodes (default: the path of yours)")
	set.BoolVar(&f.ship, "ship", false, "ship the working folder, on the local cluster too")
	set.BoolVar(&f.inPlace, "in-place", false, "ship nothing, and run at this same path on each node")
	set.StringVar(&f.on, "on", "", "run only on these `nodes`, separated by commas")
	set.IntVar(&f.gpusPerRank, "gpus-per-rank", 0, "GPUs for each rank (default: 1 on a node that has any)")
	set.StringVar(&f.store, "store", string(job.StoreInRunner), "who hosts PyTorch's store: runner or rank0")
	f.register(set)
	set.SetInterspersed(false) // what follows the script is the script's
	return f
}

// Spec returns the job that the flags and the arguments after them describe, and
// anything that the user should be told about them.
func (f *Flags) Spec(args []string) (spec job.Spec, notices []string, err error) {
	if err := f.takeDefaultsFromEnvironment(f.set); err != nil {
		return spec, nil, err
	}
	if notices, err = f.notices(f.set); err != nil {
		return spec, nil, err
	}
	if spec, err = f.base(args); err != nil {
		return spec, nil, err
	}
	if err := f.override(&spec); err != nil {
		return spec, nil, err
	}
	if f.file == "" && !f.set.Changed("nproc-per-node") {
		spec.Roles[0].RanksPerNode = spec.DefaultRanksPerNode(spec.Roles[0])
	}
	return spec, notices, spec.Validate()
}

// These choose a job's code, which one that is made from another has already.
var codeFlags = []string{"file", "ship", "in-place", "role", "module", "no-python", "run-path"}

// RegisterForChanges is Register for a command that takes an earlier job, and not a script.
func RegisterForChanges(set *pflag.FlagSet) *Flags {
	f := Register(set)
	set.SetInterspersed(true)
	for _, name := range codeFlags {
		set.Lookup(name).Hidden = true
	}
	return f
}

// Change applies the flags to an earlier job's spec, and adds arguments to its command.
func (f *Flags) Change(spec *job.Spec, args []string) (notices []string, err error) {
	if at := slices.IndexFunc(codeFlags, f.set.Changed); at >= 0 {
		return nil, fmt.Errorf("--%s: the new job has the old one's code; for other code, use rankyard run", codeFlags[at])
	}
	if len(args) > 0 && (len(spec.Roles) > 1 || slices.Equal(spec.Roles[0].Command[:min(len(spec.Roles[0].Command), 2)], []string{"sh", "-c"})) {
		return nil, errors.New("arguments can be added only to a job of one role, whose command is not a shell's")
	}
	spec.Roles[0].Command = append(spec.Roles[0].Command, args...)
	if notices, err = f.notices(f.set); err != nil {
		return nil, err
	}
	if err := f.override(spec); err != nil {
		return nil, err
	}
	return notices, spec.Validate()
}

func (f *Flags) base(args []string) (job.Spec, error) {
	if f.file == "" {
		if len(args) == 0 {
			return job.Spec{}, errors.New("name a script to run, or a job file with -f")
		}
		spec, role := job.NewSpec(), job.NewRole(f.role)
		var err error
		f.noPython = f.noPython || f.launcher && !f.module && !strings.HasSuffix(args[0], ".py")
		role.Command, err = f.command(args)
		spec.Roles = job.Roles{role}
		return spec, err
	}
	if len(args) > 0 {
		return job.Spec{}, fmt.Errorf("a job file holds its own commands, so %q cannot follow -f", args[0])
	}
	content, err := os.ReadFile(f.file)
	if err != nil {
		return job.Spec{}, err
	}
	spec, err := jobfile.FromYAML(content)
	if err != nil {
		return spec, fmt.Errorf("%s: %w", f.file, err)
	}
	env, err := withFiles(nil, spec.EnvFiles)
	if len(env) > 0 {
		maps.Copy(env, spec.Env)
		spec.Env = env
	}
	return spec, err
}

// override applies the flags that were given.
func (f *Flags) override(spec *job.Spec) (err error) {
	if spec.Env, err = withFiles(spec.Env, f.envFiles); err != nil { // first, so that --env wins
		return fmt.Errorf("--env-file: %w", err)
	}
	f.set.Visit(func(flag *pflag.Flag) {
		if problem := f.apply(flag.Name, spec); problem != nil && err == nil {
			err = fmt.Errorf("--%s: %w", flag.Name, problem)
		}
	})
	return err
}

func (f *Flags) apply(name string, spec *job.Spec) (err error) {
	switch name {
	case "name":
		spec.Name = f.name
	case "label":
		spec.Labels, err = withPairs(spec.Labels, f.labels, mustBe("KEY=VALUE"))
	case "link":
		spec.Links, err = withPairs(spec.Links, f.links, mustBe("NAME=PATH"))
	case "setup":
		spec.Setup = f.setup
	case "launcher":
		spec.Launcher = f.launcher
	case "priority":
		spec.Priority = f.priority
	case "grace":
		spec.Grace, err = job.ParseDuration(f.grace)
	case "restartable":
		spec.Restartable = f.restartable
	case "hang-timeout":
		spec.HangTimeout, err = job.ParseDuration(f.hangTimeout)
	case "cold":
		spec.Cold = f.cold
	case "env":
		spec.Env, err = WithVariables(spec.Env, f.env)
	case "python":
		spec.Python = f.python
	case "ship", "in-place":
		spec.Ship, spec.InPlace = f.ship, f.inPlace
	case "on":
		spec.On, err = jobfile.SplitNames(f.on)
	case "gpus-per-rank":
		spec.GPUsPerRank = &f.gpusPerRank
	case "store":
		spec.Store = job.StoreHost(f.store)
	default:
		err = f.torchrun.apply(name, spec)
	}
	return err
}
