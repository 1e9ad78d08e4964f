//go:build linux

package runner

import (
	"os"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/runner/progress"
	"github.com/rankyard/rankyard/agents/runner/warm"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// crew is a role's ranks on this node, before they start.
type crew struct {
	job.Share
	launches    []warm.Launch
	interpreter *warm.Interpreter // nil for a cold start
}

// start begins to start the ranks, once. They go when the other nodes have been reached and the interpreters are warm.
func (r *runner) start(a *attempt, order wire.Assignment) {
	if a.report.Stage != job.StagePrepared || a.stopping || a.plane != nil {
		return
	}
	a.Worlds = order.Worlds
	if err := a.startDataPlane(order.Mesh); err != nil {
		a.fail(job.NewFailure(job.FailureStart, "starting the data plane: "+err.Error()))
		return
	}
	var waits sync.WaitGroup
	crews := make([]crew, len(a.Shares))
	for i, share := range a.Shares {
		crews[i] = a.crewOf(share)
		if a.Spec.Cold || a.Spec.Launcher {
			continue
		}
		waits.Go(func() {
			var notice string
			if crews[i].interpreter, notice = r.interpreters.Warm(a.live, share.Role, crews[i].launches); notice != "" {
				a.news.Notice(share.Role, notice)
			}
		})
	}
	peers := r.meet(a, order.Mesh)
	waits.Go(peers.check)
	go func() {
		waits.Wait()
		a.post(func() { a.launch(crews) })
	}()
}

func (a *attempt) crewOf(share job.Share) crew {
	c, program := crew{Share: share}, a.programs[share.Role]
	for localRank := range share.Ranks {
		launch := warm.Launch{Path: program.path, Args: program.argsFor(localRank), Dir: a.folder, Env: a.environment(share, localRank)}
		if a.Spec.Launcher {
			launch.Args = launcherArgs(launch.Args, launch.Env)
		}
		c.launches = append(c.launches, launch)
	}
	return c
}

func (a *attempt) launch(crews []crew) {
	if a.stopping {
		return
	}
	a.report.Stage, a.changed = job.StageStarted, true
	_ = os.Remove(a.state.StopNotice()) // the last attempt's, if there is one
	started := time.Now()
	a.progress.Store(progress.Start(a.assignedAt, started))
	for _, c := range crews {
		if err := a.launchCrew(c); err != nil {
			a.fail(job.NewFailure(job.FailureStart, err.Error()))
			return
		}
	}
	a.noteProgress()
	go a.sampleWaits(a.ranks)
	go a.sampleUsage(a.ranks, started)
}

// launchCrew enters every rank that has started, even if it then fails.
func (a *attempt) launchCrew(c crew) (err error) {
	ranks, outputs := make([]*rank, c.Ranks), make([]warm.Output, c.Ranks)
	for i := range ranks {
		if ranks[i], outputs[i], err = a.newRank(job.RankID{Role: c.Role, Rank: c.FirstRank + i}); err != nil {
			return err
		}
		defer closeOutput(outputs[i])
		a.held = append(a.held, ranks[i])
	}
	var pids []int
	if c.interpreter != nil {
		if pids, err = c.interpreter.Fork(c.launches, outputs); err != nil {
			a.news.Notice(c.Role, "starting cold, since the warm interpreter has failed: "+err.Error())
		}
	}
	for i, r := range ranks {
		if i == len(pids) {
			pid, err := startCold(c.launches[i], outputs[i])
			if err != nil {
				return err
			}
			pids = append(pids, pid)
		}
		r.adopt(pids[i])
		a.ranks = append(a.ranks, r)
		a.report.Ranks = append(a.report.Ranks, job.Rank{Role: r.Role, Rank: r.Rank, PID: r.pid})
	}
	return nil
}
