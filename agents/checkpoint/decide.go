//go:build linux

package checkpoint

import (
	"context"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// kindAt returns the kind of save that a schedule has at a step, or "".
func kindAt(s protocol.Schedule, step int64) job.CheckpointKind {
	divides := func(interval int64) bool { return step > 0 && interval > 0 && step%interval == 0 }
	switch {
	case divides(s.Every):
		return job.Numbered
	case divides(s.SnapshotEvery):
		return job.Snapshot
	case divides(s.MemoryEvery):
		return job.InMemory
	}
	return ""
}

// freeSlot returns a slot that holds neither a save under way nor the newest complete one.
func freeSlot(held []*progress) (slot int, found bool) {
	var taken [protocol.CheckpointSlots]bool
	newest := true
	for _, p := range slices.Backward(held) {
		if !p.done || p.whole && newest {
			taken[p.Slot] = true
		}
		newest = newest && !p.whole
	}
	slot = slices.Index(taken[:], false)
	return slot, slot >= 0
}

func (l *lead) decide(ctx context.Context, q question) (decision, error) {
	if q.Attempt != l.desk.attempt.Number {
		return decision{}, errGone
	}
	return l.agenda.ask(ctx, q, len(l.desk.crew), l.folder.vault.running.Go, func() (outcome decision, err error) {
		kind, wish := kindAt(q.Schedule, q.Step.Step), wish{}
		if !q.Aside {
			wish = l.orders.take(l.desk, q.Step.Step)
		}
		if q.Force || wish.save {
			kind = job.Numbered
		}
		optional := kind == job.InMemory
		if l.desk.attempt.transient {
			kind = job.InMemory
		}
		waitErr := l.Await(l.ctx, func() bool {
			slot, free := freeSlot(l.held)
			switch {
			case l.closing:
				err = errGone
			case kind == "" || optional && (!free || l.cramped):
			case !free:
				return false
			default:
				outcome.Save, outcome.Stop, outcome.Yields = l.begin(q.call, kind, slot, wish), wish.stop, wish.yields
			}
			outcome.Failures, l.raised = l.failures, l.failures.Count
			return true
		})
		if waitErr != nil {
			err = errGone
		}
		return outcome, err
	})
}

// begin wants the lock held.
func (l *lead) begin(c call, kind job.CheckpointKind, slot int, w wish) *header {
	if l.unread {
		l.desk.notice("WARNING: %s has checkpoints, but resume() was not called; the new ones take their place as the newest", l.desk.locations[0])
	}
	l.sequence, l.unread = l.sequence+1, false
	p := &progress{wish: w, header: header{
		ID:   stored.ID{Epoch: l.claim.Epoch, Sequence: l.sequence, Token: l.claim.Token},
		Step: c.Step.Step, Kind: kind, Slot: slot, Attempt: l.desk.attempt.Number, At: time.Now(), Crew: l.desk.crew, Schedule: c.Schedule,
	}}
	for _, m := range p.Crew {
		p.holders = append(p.holders, holder{member: m})
	}
	l.forget(func(old *progress) bool { return old.Slot == slot })
	l.launch(p)
	return &p.header
}

// forget drops saves that have ended from memory. It wants the lock held.
func (l *lead) forget(chosen func(*progress) bool) {
	l.held = slices.DeleteFunc(l.held, func(p *progress) bool {
		if chosen(p) && p.Kind == job.InMemory && p.whole && !p.durable { // a preserved one stays, as a snapshot
			l.desk.attempt.Reporter.Record(job.Checkpoint{ID: p.ID.String(), State: job.CheckpointDeleted})
		}
		return chosen(p)
	})
}

// due gives the answer that decide will, or did, apart from skipping for lack of room.
func (l *lead) due(ctx context.Context, q question) (bool, error) {
	return l.agenda.saves(ctx, q.call, func() (bool, error) { return l.orders.peek(l.desk, q.Step.Step).save, nil })
}
