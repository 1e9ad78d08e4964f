//go:build linux

package checkpoint

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Runners leave while a save is being preserved, and each may take a lead or a home with it.
const preserveTries = 6

// Preserve is for a vault that is about to be replaced, once its attempts up to the given one have been flushed.
// It returns when each folder's newest whole save is in storage, or cannot be. A save to memory becomes a snapshot.
func (v *Vault) Preserve(attempt int, reporter Reporter) {
	v.mu.Lock()
	folders := slices.Collect(maps.Values(v.folders))
	v.mu.Unlock()
	atOnce(len(folders), func(i int) error {
		f, last := folders[i], folders[i].currentDesk()
		if held, _ := f.unstored(); last == nil || last.readOnly || last.attempt.parent != nil || !held && f.leading() == nil {
			return nil
		}
		config := last.attempt.AttemptConfig
		config.Reporter = reporter
		d, err := v.newAttempt(config).openDesk(last.role, last.locations, last.settings.Load())
		if err == nil {
			err = d.preserve(v.ctx, attempt)
		}
		if err != nil {
			reporter.Notice(last.role, "WARNING: the newest save in memory could not be stored, so an older one will be resumed: "+err.Error())
		}
		return nil
	})
}

// unstored reports whether the node holds saves that their attempt has not stored, and whether a lead has yet to decide about one.
func (f *folder) unstored() (held, unsettled bool) {
	f.Lock()
	defer f.Unlock()
	for _, s := range f.saves {
		if s != nil && (s.Kind == job.InMemory || !s.durable) {
			held, unsettled = true, unsettled || !s.settled
		}
	}
	return held, unsettled
}

// preserve asks the lead, and like flush takes its place if it is gone.
func (d *desk) preserve(ctx context.Context, attempt int) (err error) {
	f := d.folder
	for range preserveTries {
		var current session
		f.Change(func() { current = f.session })
		var record *job.Checkpoint
		if record, err = callPreserve.call(ctx, f, current.Lead, attempt); record != nil {
			d.attempt.Reporter.Record(*record) // the lead's attempt has closed its log
		}
		_, unsettled := f.unstored()
		switch {
		case !lostAPeer(err):
			return err
		case !unsettled:
			return nil
		case isUnreachable(err) && !d.othersTakeOver(ctx, current):
			if err := startLead(ctx, d, true); err != nil && !errors.Is(err, stored.ErrReplaced) && !lostAPeer(err) {
				return err
			}
		}
	}
	return err
}

func lostAPeer(err error) bool { return err != nil && forRank(err).Cause == protocol.PeerLost }

// preservation is what came of storing the newest save after the attempt's end.
type preservation struct {
	record *job.Checkpoint // nil if it needed none
	err    error
}

// preserve gives all callers one outcome, unless a node leaves meanwhile: then the next tries without it.
func (l *lead) preserve(ctx context.Context, attempt int) (*job.Checkpoint, error) {
	if l.desk.attempt.Number > attempt {
		return nil, nil // the job has gone on without the caller
	}
	l.preserving.Lock()
	defer l.preserving.Unlock()
	if l.preserved != nil {
		return l.preserved.record, l.preserved.err
	}
	var held []*progress
	err := l.Await(ctx, func() bool {
		held = slices.Clone(l.held)
		return l.closing && !slices.ContainsFunc(held, func(p *progress) bool { return !p.done })
	})
	if err != nil {
		return nil, err
	}
	record, err := l.storeNewest(held)
	if l.ctx.Err() != nil {
		return nil, errGone
	} else if lostAPeer(err) {
		return nil, err
	}
	l.preserved = &preservation{record, err}
	for _, p := range held {
		callSettle.each(l.ctx, l.folder, p.nodes(), settlement{ID: p.ID, Durable: p.durable}) // a node that misses this will ask
	}
	return record, err
}

func (l *lead) storeNewest(held []*progress) (*job.Checkpoint, error) {
	for _, p := range slices.Backward(held) {
		if p.durable {
			break
		} else if !p.whole {
			continue
		}
		l.Change(func() {
			if p.late = true; p.Kind == job.InMemory {
				p.Kind = job.Snapshot
			}
		})
		record := l.record(p)
		if err := l.store(p, &record); err != nil {
			return nil, err
		}
		return &record, nil
	}
	return nil, nil
}
