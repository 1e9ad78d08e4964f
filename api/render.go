package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stacks"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/store"
)

func renderSummary(j job.Job) openapi.JobSummary {
	summary := openapi.JobSummary{
		ID: j.ID, Name: j.Spec.Name, Owner: j.Owner, Labels: j.Spec.Labels, Priority: j.Spec.Priority,
		State: openapi.JobState(j.State), Reason: reason(j), ResumedFrom: unlessZero(j.ResumedFrom), ResumedBy: unlessZero(j.ResumedBy),
		CreatedAt: j.CreatedAt, StartedAt: j.StartedAt, EndedAt: j.EndedAt,
	}
	if summary.Labels == nil {
		summary.Labels = openapi.Strings{}
	}
	return summary
}

// reason adds the short waits that are not worth a commit to those that are stored.
func reason(j job.Job) string {
	attempt := cmp.Or(j.Latest(), &job.Attempt{})
	switch {
	case j.State.Ended():
	case isFlushing(attempt) && (attempt.Phase == job.PhaseStopping || j.Reason == ""):
		return "its processes have ended, and its last saves are on their way to storage"
	case attempt.Phase == job.PhaseEnded && j.Reason == "":
		return "its processes have ended, and the rest of its log is being stored"
	case j.CancelledBy != "":
		return fmt.Sprintf("being cancelled by %s; its processes have %s to exit", j.CancelledBy, j.Spec.Grace)
	case attempt.Interruption != nil && attempt.Phase != job.PhaseEnded && (attempt.Failure == nil || attempt.Failure.Kind.Interrupts()):
		return "making way: " + attempt.Interruption.Message
	case attempt.Phase == job.PhaseStopping && attempt.Failure != nil:
		return fmt.Sprintf("stopping the other ranks, which have %s to exit, after a failure of %s", j.Spec.Grace, attempt.Failure)
	case j.StoppedBy != "":
		return fmt.Sprintf("being stopped by %s, once it has saved", j.StoppedBy)
	case attempt.Phase == job.PhaseStopping:
		return fmt.Sprintf("its ranks have finished; the processes that they left have %s to exit", j.Spec.Grace)
	case attempt.Phase == job.PhaseRunning && attempt.Alerts.Stall != "":
		return "stalled: " + attempt.Alerts.Stall
	case attempt.Phase == job.PhaseRunning && len(attempt.Unheard()) > 0:
		return "the server does not hear " + words.List(attempt.Unheard()) + ", but its peers do; the job cannot end before it is back"
	}
	return j.Reason
}

// isFlushing reports whether saves are all that is left of an attempt.
func isFlushing(attempt *job.Attempt) bool {
	flushing := false
	for _, placement := range attempt.Placements {
		if placement.Loss == nil && !placement.Report.Stage.Vacated() {
			return false
		}
		flushing = flushing || placement.Loss == nil && placement.Report.Stage == job.StageFlushing
	}
	return flushing
}

func renderJob(j job.Job) openapi.Job {
	s := renderSummary(j)
	rendered := openapi.Job{
		ID: s.ID, Name: s.Name, Owner: s.Owner, Labels: s.Labels, Priority: s.Priority, State: s.State, Reason: s.Reason, ResumedFrom: s.ResumedFrom,
		ResumedBy: s.ResumedBy,
		CreatedAt: s.CreatedAt, StartedAt: s.StartedAt, EndedAt: s.EndedAt, Origin: j.Origin, Spec: j.Spec, Attempts: []openapi.Attempt{},
		Indexes: []openapi.Index{}, Removals: []openapi.Removal{}, Restartable: j.Restartable(), Goodput: renderGoodput(j.Goodput(time.Now())),
	}
	for _, attempt := range j.Attempts {
		rendered.Attempts = append(rendered.Attempts, renderAttempt(j.Spec, attempt))
	}
	return rendered
}

func renderAttempt(spec job.Spec, attempt job.Attempt) openapi.Attempt {
	rendered := openapi.Attempt{
		Number: attempt.Number, Phase: openapi.AttemptPhase(attempt.Phase), StartedAt: attempt.StartedAt, EndedAt: attempt.EndedAt,
		Ranks: renderRanks(spec, attempt), Failure: renderFailure(attempt.Failure), RestartsUsed: attempt.History.Restarts,
	}
	if step, reported := attempt.Step(); reported {
		rendered.Step = &step
	}
	if attempt.Phase == job.PhaseRunning {
		rendered.Stall = unlessZero(attempt.Alerts.Stall)
		if s := attempt.Alerts.Straggler; s != nil {
			rendered.Straggler = &openapi.Straggler{Role: s.Role, Rank: s.Rank, Node: s.Node, Message: s.Message}
		}
	}
	return rendered
}

func renderGoodput(g job.Goodput) openapi.Goodput {
	return openapi.Goodput{
		Share: g.Share(), UsefulSeconds: g.Useful.Seconds(), RepeatedSeconds: g.Repeated.Seconds(), StartingSeconds: g.Starting.Seconds(),
		SavingSeconds: g.Saving.Seconds(), StalledSeconds: g.Stalled.Seconds(), QueuedSeconds: g.Queued.Seconds(),
	}
}

// renderRanks lists every rank that was placed, started or not, by role and rank.
func renderRanks(spec job.Spec, attempt job.Attempt) []openapi.Rank {
	var ranks []openapi.Rank
	lags := attempt.Lags()
	for _, placement := range attempt.Placements {
		started := placement.Report.Ranks // in the order of the shares
		for _, share := range placement.Shares {
			for localRank := range share.Ranks {
				rank := openapi.Rank{
					Role: share.Role, Rank: share.FirstRank + localRank, LocalRank: localRank, Node: placement.Node,
					GPUs: append([]string{}, share.GPUsOf(localRank)...),
				}
				var exit *job.Exit
				if len(started) > 0 {
					rank.PID, exit, started = &started[0].PID, started[0].Exit, started[1:]
				}
				if exit != nil {
					rank.ExitCode = &exit.Code
				}
				if lag, measured := lags[job.RankID{Role: rank.Role, Rank: rank.Rank}]; measured {
					rank.Lag = &lag
				}
				rank.State = rankState(placement, rank.PID != nil, exit)
				ranks = append(ranks, rank)
			}
		}
	}
	order := map[string]int{}
	for i, role := range spec.Roles {
		order[role.Name] = i
	}
	slices.SortFunc(ranks, func(a, b openapi.Rank) int { return cmp.Or(order[a.Role]-order[b.Role], a.Rank-b.Rank) })
	return ranks
}

func rankState(placement job.Placement, started bool, exit *job.Exit) openapi.RankState {
	ended := placement.Report.Stage.Vacated()
	switch {
	case exit.Succeeded():
		return openapi.RankStateSucceeded
	case exit.Failed():
		return openapi.RankStateFailed
	case exit != nil, ended && !started:
		return openapi.RankStateStopped
	case ended, placement.Loss != nil:
		return openapi.RankStateLost
	case started:
		return openapi.RankStateRunning
	default:
		return openapi.RankStatePending
	}
}

func renderFailure(f *job.Failure) *openapi.Failure {
	if f == nil {
		return nil
	}
	rendered := &openapi.Failure{
		Kind: openapi.FailureKind(f.Kind), Role: unlessZero(f.Role), Rank: f.Rank, Node: f.Node,
		Message: f.Message, Traceback: unlessZero(f.Traceback), Output: unlessZero(f.Output), At: f.At, Stacks: map[string]string{},
	}
	for _, stack := range f.Stacks {
		rendered.Stacks[stack.String()] = cmp.Or(stacks.Text(stack), stack.Error)
	}
	return rendered
}

func renderCheckpoint(c store.Checkpoint) openapi.Checkpoint {
	rendered := openapi.Checkpoint{
		ID: c.ID, Job: c.Job, Step: c.Step, Kind: openapi.CheckpointKind(c.Kind), State: openapi.CheckpointState(c.State),
		Role: c.Role, Attempt: c.Attempt, Ranks: c.Ranks, Bytes: c.Bytes, Folder: c.Folder, Path: c.Path, Nodes: c.Nodes,
		At: c.At, BlockedSeconds: c.Blocked.Seconds(), ToDurableSeconds: unlessZero(c.Durable.Seconds()),
		Pinned: c.Pinned, Error: unlessZero(c.Error),
	}
	if c.DeletionJob != "" && c.State != job.CheckpointDeleted {
		rendered.State = openapi.CheckpointStateDeleting
	}
	return rendered
}
