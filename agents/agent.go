//go:build linux

// Package agents is the daemon that makes a machine a node. It keeps a websocket to
// the server, and a runner for each job that the server wants on the node. It holds
// nothing that matters itself, so it may be killed and started again at any time.
package agents

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/cache"
	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/wake"
)

// Config is what an agent is started with.
type Config struct {
	Servers     []string // the replicas' URLs, with no trailing slash
	Fingerprint trust.Fingerprint
	JoinToken   string
	Name        string
	Dir         string
	Slots       int    // 0 for one for each GPU, or else each core
	Advertise   string // empty for the address that the connection to the server has
	ShareGPUs   bool   // count a GPU as free even if an outside process holds it
	RunAs       RunAs
	Cache       cache.Limits
	Slurm       *Allocation // nil for a node that lasts
	Log         *slog.Logger

	MetricsListen string // the address of /metrics; empty for none
	MetricsToken  string // which Prometheus must send
}

type agent struct {
	Config
	dir       nodedir.Node
	link      *uplink.Link
	instance  string
	facts     node.Facts
	intruders atomic.Pointer[[]node.Intruder] // as last seen
	bundles   *bundleCache
	cache     cache.Cache
	files     *fileServer
	metrics   *metrics
	// Raised by supervisors, for the connection to the server.
	reportsChanged, logsGrew wake.Signal
	needsChanged             wake.Signal // for the cache
	running                  sync.WaitGroup

	mu          sync.Mutex // guards supervisors
	supervisors map[string]*supervisor
}

// Run serves until ctx ends or the server turns the agent away. Jobs keep running after it returns.
// In an allocation it serves until that ends, and leaves nothing running.
func Run(ctx context.Context, config Config) error {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return err
	}
	if err := config.RunAs.prepare(ctx, nodedir.Node(dir)); err != nil {
		return err
	}
	release, err := pidlock.Acquire(ctx, dir, 2*time.Second)
	if err != nil {
		return err
	}
	defer release()
	a := &agent{
		Config: config, dir: nodedir.Node(dir), supervisors: map[string]*supervisor{},
		reportsChanged: wake.New(), logsGrew: wake.New(), needsChanged: wake.New(), metrics: newMetrics(),
	}
	if a.Slurm != nil {
		ctx = context.WithoutCancel(ctx) // a signal is only the beginning of the end
		defer a.vacate()
		if err := a.enterAllocation(ctx); err != nil {
			return err
		}
	}
	if a.MetricsListen != "" {
		server, err := a.serveMetrics()
		if err != nil {
			return err
		}
		defer server.Close()
	}
	if a.link, err = uplink.Open(uplink.Config{Servers: a.Servers, Fingerprint: a.Fingerprint, JoinToken: a.JoinToken, Node: a.Name, Dir: dir}); err != nil {
		return err
	}
	if err := a.stepDown(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	a.bundles = &bundleCache{dir: a.dir, link: a.link}
	a.cache = cache.Cache{Node: a.dir, Limits: a.Cache, Unless: a.unless}
	a.files = newFileServer(a.dir, a.Log)
	defer a.files.close()
	if a.instance, err = instanceOf(dir); err != nil {
		return err
	}
	a.facts = gatherFacts(ctx, config)
	intruders, err := a.findIntruders(ctx)
	if a.intruders.Store(&intruders); err != nil {
		a.Log.Warn("cannot tell whether other processes hold the GPUs", "error", err)
	}
	leftBehind, err := a.dir.JobsWithRunners()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer a.running.Wait()
	defer stop()
	if len(a.facts.GPUs) > 0 {
		go a.watchGPUs(ctx)
	}
	a.mu.Lock()
	for _, jobID := range leftBehind {
		a.supervise(ctx, jobID)
	}
	a.mu.Unlock()
	a.running.Go(func() { a.boundCache(ctx) })
	if a.Slurm != nil {
		return a.serveAllocation(ctx)
	}
	return a.stayConnected(ctx)
}

// instanceOf is the same for an agent that restarts, and for no other: not one in a
// copy of the folder, nor on a clone of the machine.
func instanceOf(dir string) (string, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // some sandboxes have none
	var stat syscall.Stat_t
	err := syscall.Stat(dir, &stat)
	return fmt.Sprint(strings.TrimSpace(string(boot)), "/", stat.Dev, "/", stat.Ino), err
}

// supervise wants mu held.
func (a *agent) supervise(ctx context.Context, jobID string) {
	s := newSupervisor(a, jobID)
	a.supervisors[jobID] = s
	a.running.Go(func() { s.run(ctx) })
}

// apply hands each supervisor its job's assignments; none means that the job must go.
func (a *agent) apply(ctx context.Context, desired wire.Desired) {
	byJob := map[string][]wire.Assignment{}
	for _, assignment := range desired.Assignments {
		byJob[assignment.Job] = append(byJob[assignment.Job], assignment)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for jobID, assignments := range byJob {
		if a.supervisors[jobID] == nil {
			a.useCache(assignments[0])
			a.supervise(ctx, jobID)
		}
	}
	for jobID, s := range a.supervisors {
		s.assign(byJob[jobID])
	}
	a.reportsChanged.Raise()
	a.logsGrew.Raise()
	a.needsChanged.Raise()
}

// dismiss forgets a supervisor, unless its job has been assigned here again meanwhile.
func (a *agent) dismiss(s *supervisor) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if assignments, _ := s.wanted(); len(assignments) > 0 {
		return false
	}
	delete(a.supervisors, s.jobID)
	return true
}

// reports returns the latest report on every attempt that the server has asked for.
func (a *agent) reports() []wire.Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	var reports []wire.Report
	for _, s := range a.supervisors {
		reports = append(reports, s.wantedReports()...)
	}
	return reports
}
