//go:build linux

package runner

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/wake"
)

// A job that is moved may be in a long evaluation, and no other job is pressing. One that may grow has no limit.
const drainPatience = 10 * time.Minute

// openVault starts the job's vault, for its first attempt here.
func (r *runner) openVault(a *attempt) error {
	if r.vault == nil {
		listener, address, err := a.listen()
		if err != nil {
			return err
		}
		r.vaultAddress = address
		r.vault = checkpoint.Start(checkpoint.Config{
			Job: a.Job, Self: stored.Peer{Node: a.Node, Address: r.vaultAddress}, Secret: []byte(a.Secret), Key: a.keyFor(a.Secret),
			Listener: listener, NodeStorage: r.node.Storage(), Locate: r.locate, LookUp: r.lookUp,
		})
	}
	a.vault, a.report.VaultAddress, a.news = r.vault, r.vaultAddress, &checkpointNews{attempt: a, changed: r.checkpointsChanged}
	return nil
}

func (r *runner) locate(ctx context.Context, at storage.Location) ([]checkpoint.Keeper, error) {
	whereabouts, err := r.link.locate(ctx, at.String())
	keepers := make([]checkpoint.Keeper, len(whereabouts.Keepers))
	for i, keeper := range whereabouts.Keepers {
		keepers[i] = checkpoint.Keeper(keeper)
	}
	return keepers, err
}

func (r *runner) lookUp(ctx context.Context, reference string) (storage.Location, error) {
	whereabouts, err := r.link.locate(ctx, reference)
	if err != nil {
		return storage.Location{}, err
	}
	return storage.Parse(whereabouts.Manifest)
}

func (a *attempt) beginCheckpoints(r roster.Roster) error {
	onNodes, _ := storage.Parse("nodes:") // it is valid
	cluster, err := storage.Parse(cmp.Or(a.Storage, onNodes.String()))
	if err != nil {
		return err
	}
	owner := "@" + url.PathEscape(a.Owner) // a name such as ".." stays a name
	config := checkpoint.AttemptConfig{
		Number: a.Attempt, Roster: r, Reporter: a.news, OthersKeepFolders: a.OthersKeepFolders, Lost: a.Lost,
		Default: cluster.Join("jobs", a.Origin), Durable: onNodes.Join(owner),
	}
	if a.Spec.Workdir == "" {
		config.Copy = a.folder
	}
	a.checkpoints = a.vault.Begin(config)
	return nil
}

// obeyOrders passes wishes on. An attempt that must end has most of its grace period to save in.
func (a *attempt) obeyOrders(orders wire.Orders) {
	if a.checkpoints == nil {
		return
	}
	a.checkpoints.Order(checkpoint.Orders{
		Saves: orders.Saves, Stop: orders.Stop || orders.Cancel, Yield: orders.Yield != "", Pinned: orders.Pinned, KeepsPins: orders.Restored,
	})
	switch grace := time.Duration(a.Spec.Grace); {
	case a.stopping || !a.graceEnds.IsZero():
	case orders.Cancel || orders.Pressed:
		a.graceEnds, a.stopDue = time.Now().Add(grace), time.After(grace*3/4)
	case orders.Yield == job.FailureDrained && a.stopDue == nil:
		a.stopDue = time.After(max(grace, drainPatience))
	}
}

// flush starts to wait for the attempt's saves.
func (a *attempt) flush() {
	done := !a.report.Yielded && !slices.ContainsFunc(a.report.Ranks, func(rank job.Rank) bool { return rank.Exit == nil || rank.Exit.Code != 0 })
	go func() {
		err := a.checkpoints.Flush(done)
		a.news.tell(func(n *checkpointNews) { n.flushed, n.failure = true, err })
	}()
}

// takeNews brings the report up to date, and ends an attempt that has flushed.
func (a *attempt) takeNews() {
	n := a.news
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.roles) != len(a.report.SavingRoles) || n.halted != a.report.Halted || n.yielded != a.report.Yielded {
		a.report.SavingRoles, a.report.Halted, a.report.Yielded, a.changed = slices.Clone(n.roles), n.halted, n.yielded, true
	}
	if n.flushed && a.report.Stage == job.StageFlushing {
		if n.failure != nil {
			a.report.Failure = cmp.Or(a.report.Failure, job.NewFailure(job.FailureCheckpoint, n.failure.Error()))
		}
		a.end()
	}
}

// checkpointNews is an attempt's checkpoint.Reporter. What belongs in the report waits here for the runner's loop.
type checkpointNews struct {
	attempt *attempt // only for its spool, whose errors the ranks' logs tell of
	changed wake.Signal

	mu                       sync.Mutex // guards the rest
	roles                    []string
	halted, yielded, flushed bool
	failure                  error
}

func (n *checkpointNews) tell(change func(*checkpointNews)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n)
	n.changed.Raise()
}

func (n *checkpointNews) Notice(role, text string) {
	line := job.LogLine{Role: role, Stream: job.Notice, At: time.Now(), Text: text}
	if at := slices.IndexFunc(n.attempt.Shares, func(s job.Share) bool { return s.Role == role }); at >= 0 {
		line.Rank = n.attempt.Shares[at].FirstRank
	}
	_, _ = n.attempt.spool.Append([]job.LogLine{line})
}

func (n *checkpointNews) Record(record job.Checkpoint) { _ = n.attempt.spool.AppendCheckpoint(record) }
func (n *checkpointNews) Claimed(record job.Folder)    { _ = n.attempt.spool.AppendFolder(record) }
func (n *checkpointNews) Halted()                      { n.tell(func(n *checkpointNews) { n.halted = true }) }
func (n *checkpointNews) Yielded()                     { n.tell(func(n *checkpointNews) { n.yielded = true }) }

func (n *checkpointNews) Saving(role string) {
	n.tell(func(n *checkpointNews) {
		if !slices.Contains(n.roles, role) {
			n.roles = append(n.roles, role)
		}
	})
}
