package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/agents"
	"github.com/rankyard/rankyard/agents/cache"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/internal/account"
	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/target"
)

// The systemd unit does not restart an agent that has ended with this.
const exitRemoved = exitCode(3)

func (a *app) agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Make this machine a node, in the foreground",
		Long: "Make this machine a node. Its jobs keep running when the agent stops, and are found again when it starts.\n" +
			"Under srun, the node has the task's cores and GPUs, and drains and leaves when the allocation ends.",
		Args: takes(0, 0),
	}
	config, flags := agents.Config{Log: daemonLog()}, command.Flags()
	servers := flags.String("server", "", "the server's `URL`, or its replicas' with commas between (default: RANKYARD_SERVER)")
	flags.StringVar(&config.JoinToken, "token", "", "a join token, needed only the first time (default: RANKYARD_TOKEN, which other users cannot see)")
	fingerprint := fingerprintFlag(command)
	flags.StringVar(&config.Name, "name", "", "the node's name (default: the host's)")
	flags.StringVar(&config.Dir, "dir", "", "the `folder` for jobs and their state (default: nodes/NAME in RANKYARD_HOME)")
	flags.IntVar(&config.Slots, "slots", 0, "the number of slots (default: the GPUs, or else the cores)")
	flags.StringVar(&config.Advertise, "advertise", "", "the IP `address` where other nodes reach this one (default: the one that reaches the server)")
	flags.BoolVar(&config.ShareGPUs, "share-gpus", os.Getenv("RANKYARD_SHARE_GPUS") == "1", "hand out GPUs that outside processes hold, too (default: RANKYARD_SHARE_GPUS=1)")
	flags.StringVar(&config.MetricsListen, "metrics-listen", "", "the `address` on which to serve Prometheus's /metrics, to those who send RANKYARD_METRICS_TOKEN (default: none)")
	flags.StringVar(&config.RunAs.User, "run-as", "", "for an agent that starts as root, the `user` that it and its jobs run as")
	flags.StringSliceVar(&config.RunAs.KeepEnv, "keep-env", nil, "with --run-as, the `names` of more variables that jobs inherit, such as 'AWS_*'")
	config.Cache = cache.Limits{Bytes: 10 << 30, Age: 30 * days.Day}
	flags.Var((*cacheSize)(&config.Cache.Bytes), "cache-size", "how much shipped code to keep for later jobs")
	flags.Var((*days.Value)(&config.Cache.Age), "cache-age", "how long to keep it unused")
	findAllocation := slurmFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		config.JoinToken = environ.HideArgument(config.JoinToken)
		if err := findAllocation(&config); err != nil {
			return err
		}
		if config.Fingerprint, err = fingerprint(); err != nil {
			return err
		}
		if err := complete(&config, cmp.Or(*servers, os.Getenv("RANKYARD_SERVER"))); err != nil {
			return err
		}
		// Jobs of the agent's own user could read its token in /proc, and its helpers would inherit it.
		environ.Replace(environ.Parse(os.Environ()))
		if err := account.Conceal(); err != nil {
			return err
		}
		if err = agents.Run(command.Context(), config); errors.Is(err, uplink.ErrRemoved) {
			a.Notify(err.Error())
			return exitRemoved
		}
		return err
	}
	return command
}

func complete(config *agents.Config, servers string) (err error) {
	hostname, _ := os.Hostname()
	config.Name = cmp.Or(config.Name, hostname)
	if servers == "" {
		return errors.New("an agent needs --server, and at first --token; this prints the whole command: rankyard nodes add")
	}
	if config.JoinToken, err = tokenOr(config.JoinToken); err != nil {
		return err
	}
	if config.MetricsToken, err = environ.Secret(environ.MetricsToken); err != nil {
		return err
	}
	if config.MetricsListen != "" && config.MetricsToken == "" {
		return errors.New("--metrics-listen needs RANKYARD_METRICS_TOKEN, a secret of your choice that Prometheus is to send")
	}
	if err := errors.Join(node.CheckName(config.Name), checkRange("slots", config.Slots, 0, maxSlots)); err != nil {
		return err
	}
	if config.Advertise != "" {
		address, err := netip.ParseAddr(config.Advertise)
		if err != nil || address.IsUnspecified() {
			return fmt.Errorf("--advertise must be one IP address of this machine, not %q", config.Advertise)
		}
		config.Advertise = address.Unmap().String()
	}
	if config.Servers, err = target.CleanURLs(servers, config.Fingerprint != ""); err != nil {
		return err
	}
	if config.RunAs.User == "" && len(config.RunAs.KeepEnv) > 0 {
		return errors.New("--keep-env goes with --run-as; without that, jobs inherit all of the agent's variables")
	}
	if file := os.Getenv(environ.Token + "_FILE"); file != "" {
		config.RunAs.Secrets = append(config.RunAs.Secrets, file)
	}
	if config.RunAs.User != "" && config.Dir == "" && os.Getenv("RANKYARD_HOME") == "" {
		config.Dir = filepath.Join("/var/lib/rankyard/nodes", config.Name) // root's home is closed to that user
	}
	config.Dir, err = stateDir(config.Dir, "nodes", config.Name)
	return err
}

type cacheSize int64

func (s *cacheSize) Type() string   { return "size" }
func (s *cacheSize) String() string { return humanize.IBytes(uint64(*s)) }

func (s *cacheSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return errors.New("must be a size, such as 10GiB")
	}
	*s = cacheSize(size)
	return nil
}
