//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// A real runner reports its progress this often, and samples its ranks as often for a job's first 200 s.
const progressInterval = 2 * time.Second

const (
	stepTakes    = 500 * time.Millisecond
	peersWatched = 4
)

// runner is a node's part of an attempt of one role. It prepares and starts its ranks in no time.
type runner struct {
	agent  *agent
	key    wire.Key
	stored atomic.Int64 // the offset that the server has acknowledged

	mu        sync.Mutex // guards the rest
	report    job.Report
	startedAt time.Time
	spool     spool
}

func (r *runner) obey(ctx context.Context, a wire.Assignment) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch stage := r.report.Stage; {
	case a.Goal == wire.Prepare && stage == job.StagePending:
		r.prepare(a)
	case a.Goal == wire.Run && stage == job.StagePrepared:
		if err := r.start(a); err != nil {
			return err
		}
		go func() {
			for wake.Sleep(ctx, progressInterval) && r.train() {
				r.agent.reportsChanged.Raise()
				r.agent.logsGrew.Raise()
			}
		}()
	case (a.Goal == wire.Stop || a.Goal == wire.Kill) && stage != job.StageEnded:
		r.end()
	default:
		return nil
	}
	r.report.Sequence++
	return nil
}

func (r *runner) prepare(a wire.Assignment) {
	port := func() string { return fmt.Sprint(a.Address, ":", 32768+rand.N(28000)) }
	r.report = job.Report{Stage: job.StagePrepared, MeshAddress: port(), VaultAddress: port(), PulseAddress: port()}
	if r.spool.share = a.Shares[0]; r.spool.share.NodeRank == 0 {
		r.report.StorePorts = map[string]int{r.spool.share.Role: 29500}
	}
}

func (r *runner) start(a wire.Assignment) error {
	share, nodes := r.spool.share, cmp.Or(a.Mesh, &wire.Mesh{}).Nodes
	self, world := slices.IndexFunc(nodes, func(n wire.MeshNode) bool { return n.Name == a.Node }), a.Worlds[share.Role]
	if len(nodes) != world.Nodes || self < 0 || nodes[self].Address != r.report.MeshAddress || world.MasterPort == 0 {
		return fmt.Errorf("%s was told to run with a mesh of %d nodes and the world %+v, which do not fit it", a.Key, len(nodes), world)
	}
	r.report.Stage, r.report.Peers, r.startedAt = job.StageStarted, map[string]job.Silence{}, time.Now()
	r.report.ClockAhead = rand.N(time.Millisecond)
	for i := range min(peersWatched, len(nodes)-1) {
		r.report.Peers[nodes[(self+1+i)%len(nodes)].Name] = job.Silence{}
	}
	for i := range share.Ranks {
		r.report.Ranks = append(r.report.Ranks, job.Rank{Role: share.Role, Rank: share.FirstRank + i, PID: 100_000 + rand.N(900_000)})
	}
	r.noteProgress()
	return nil
}

// train tells of one interval's work, unless the attempt has ended.
func (r *runner) train() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report.Stage != job.StageStarted {
		return false
	}
	logged := r.report.Progress.Steps.To
	r.noteProgress()
	r.report.Sequence++
	for step := logged + 1; step <= r.report.Progress.Steps.To && r.spool.share.FirstRank == 0; step++ {
		r.spool.add(loggedStep, step)
	}
	r.spool.add(usageSample, r.report.Progress.Steps.To)
	return true
}

// noteProgress replaces, and never changes, what earlier reports point to.
func (r *runner) noteProgress() {
	elapsed := time.Since(r.startedAt)
	steps := int64(elapsed / stepTakes)
	progress := &job.Progress{
		Prepared: time.Second + rand.N(time.Second), Elapsed: elapsed, Quiet: elapsed % stepTakes,
		Rhythm: job.Rhythm{Beats: int(steps), Usual: stepTakes, Longest: stepTakes + rand.N(stepTakes)},
		Steps:  &job.Steps{To: steps, Began: rand.N(stepTakes), PerSecond: 1.95 + rand.Float64()/10},
	}
	for range r.report.Ranks {
		progress.Waiting = append(progress.Waiting, float64(10+rand.N(10))/100)
	}
	r.report.Progress, r.report.Traffic = progress, map[job.TrafficKind]job.Traffic{job.TrafficCollective: {Calls: 8 * steps, Bytes: steps << 20}}
}

func (r *runner) end() {
	r.report.Stage, r.report.Ranks = job.StageEnded, slices.Clone(r.report.Ranks)
	for i := range r.report.Ranks {
		r.report.Ranks[i].Exit = &job.Exit{Code: -15, Signal: "SIGTERM", Stopped: true, At: time.Now()}
	}
}

// print has each rank write so many lines, and returns the offset after them.
func (r *runner) print(lines int) int64 {
	defer r.agent.logsGrew.Raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	for range lines {
		r.spool.add(printedLines, r.report.Progress.Steps.To)
	}
	return r.spool.size
}

func (r *runner) latestReport() wire.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return wire.Report{Key: r.key, Report: r.report}
}

func (r *runner) read(offset int64) (logs wire.Logs, atEnd bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	logs = r.spool.read(offset)
	atEnd = logs.To == r.spool.size
	logs.Key, logs.Last = r.key, atEnd && r.report.Stage == job.StageEnded
	return logs, atEnd
}
