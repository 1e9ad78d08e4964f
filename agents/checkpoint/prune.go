//go:build linux

package checkpoint

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
)

// retention decides what a folder no longer needs, once a save has been committed to it.
type retention struct {
	committed stored.ID
	step      int64 // the committed save's
	keep      int   // numbered checkpoints; 0 for all
	best      int64 // a step that stays beside those; 0 for none
	pinned    []string
	damaged   func(stored.ID) bool
	spared    func(stored.Found) bool // if set, it alone says which committed saves stay
}

// needless takes saves newest first. It returns those that never finished, those that a newer
// one in the same folder has replaced, and the numbered ones after the newest good few,
// apart from those of later steps than the committed.
func (r retention) needless(all []stored.Found) (doomed []stored.Found) {
	replaced, kept := map[string]bool{}, 0
	for _, found := range all {
		step, err := strconv.ParseInt(found.Dir, 10, 64)
		numbered := err == nil && step <= r.step // a run that forgot to resume must not delete the last one's best
		numbered = numbered && (r.best == 0 || step != r.best || step == r.step)
		surplus := replaced[found.Dir] || numbered && r.keep > 0 && kept >= r.keep
		if r.spared != nil && found.Committed() {
			surplus = found.ID != r.committed && !r.spared(found)
		}
		switch {
		case found.ID.Compare(r.committed) > 0: // it is still on its way
		case !found.Committed() || surplus:
			if !slices.Contains(r.pinned, found.ID.String()) {
				doomed = append(doomed, found)
			}
		case !r.damaged(found.ID):
			if replaced[found.Dir] = true; numbered {
				kept++
			}
		}
	}
	return doomed
}

// bestStep returns what a framework's callback has named as its best checkpoint so far.
func bestStep(m *stored.Manifest) (step int64) {
	if entry, has := m.Entries["__best__"]; has {
		step, _ = strconv.ParseInt(string(entry.Values[0].JSON), 10, 64)
	}
	return step
}

func (u *upload) prune() (err error) {
	l, ctx := u.lead, u.lead.ctx
	policy := retention{committed: u.ID, step: u.Step, damaged: l.isDamaged}
	if u.Kind == job.Numbered {
		policy.keep, policy.best = u.Schedule.Keep, bestStep(u.manifest)
	}
	_, places, err := u.shelf.all(ctx)
	if err != nil {
		return err
	}
	sweep := !u.shelf.setSwept(true) || u.trouble != nil
	defer func() { u.shelf.setSwept(err == nil) }()
	var all []stored.Found
	if spare := l.desk.attempt.spare; spare != nil {
		policy.spared = spare(ctx)
	}
	if sweep || policy.keep > 0 || policy.spared != nil {
		all, err = stored.List(ctx, places)
	} else {
		all, err = stored.ListDir(ctx, places, u.dir) // the whole folder may be long
	}
	policy.pinned = l.desk.attempt.currentOrders().Pinned
	doomed := policy.needless(all)
	if err != nil || len(doomed) == 0 && !sweep {
		return err
	}
	if err := l.claim.Check(ctx, places); err != nil {
		return err
	}
	for _, found := range doomed {
		if err := found.Remove(ctx); err != nil {
			return err
		}
		if found.Committed() {
			u.report(job.Checkpoint{ID: found.ID.String(), State: job.CheckpointDeleted})
		}
	}
	for i := 0; sweep && err == nil && i < len(places); i++ {
		err = cmp.Or(l.claim.MarkSaved(ctx, places[i]), places[i].Store.Sweep(ctx, 3, func(name string) bool {
			id, ours := stored.IDOf(name)
			return ours && id.Compare(u.ID) <= 0 || l.claim.Supersedes(name)
		}))
	}
	return err
}

// setSwept notes whether the shelf is free of what an earlier epoch, or trouble in this, has left unfinished.
func (s *shelf) setSwept(swept bool) (was bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, s.swept = s.swept, swept
	return was
}
