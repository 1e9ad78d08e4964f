// Package runflags turns the arguments of rankyard run, which are torchrun's and
// our own, into a job's spec.
package runflags

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/jobfile"
)

// Flags holds the parsed flags that shape a job.
type Flags struct {
	torchrun
	set *pflag.FlagSet

	file, name, grace, hangTimeout, python, store, on string
	labels, env                                       []string
	priority, gpusPerRank                             int
	ship, inPlace, restartable, cold                  bool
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
	return spec, notices, spec.Validate()
}

func (f *Flags) base(args []string) (job.Spec, error) {
	if f.file == "" {
		if len(args) == 0 {
			return job.Spec{}, errors.New("name a script to run, or a job file with -f")
		}
		spec, role := job.NewSpec(), job.NewRole(f.role)
		var err error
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
	return spec, nil
}

// override applies the flags that were given.
func (f *Flags) override(spec *job.Spec) (err error) {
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
		spec.Labels, err = withPairs(spec.Labels, f.labels, func(key string) (string, error) {
			return "", fmt.Errorf("must be KEY=VALUE, not %q", key)
		})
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

// WithVariables adds the values of --env to an environment, which may be nil.
func WithVariables(env map[string]string, pairs []string) (map[string]string, error) {
	return withPairs(env, pairs, ownVariable)
}

// withPairs adds KEY=VALUE pairs to a map; bare finds the value for a KEY alone.
func withPairs(values map[string]string, pairs []string, bare func(key string) (string, error)) (map[string]string, error) {
	if values == nil {
		values = map[string]string{}
	}
	for _, pair := range pairs {
		key, value, complete := strings.Cut(pair, "=")
		if !complete {
			var err error
			if value, err = bare(key); err != nil {
				return nil, err
			}
		}
		values[key] = value
	}
	return values, nil
}

func ownVariable(key string) (string, error) {
	value, set := os.LookupEnv(key)
	if !set {
		return "", fmt.Errorf("%s is not set here, so it cannot be passed on", key)
	}
	return value, nil
}
