//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (m *manager) reserve(request protocol.Reserve) (Buffer, error) {
	if request.Slot < 0 || request.Slot >= protocol.CheckpointSlots {
		return Buffer{}, fmt.Errorf("there is no slot %d", request.Slot)
	}
	b, _, err := m.folder.reserve(request.Slot, m.local, request.Bytes)
	if err != nil {
		return Buffer{}, err
	}
	return Buffer{b.descriptor, b.length()}, nil
}

func (m *manager) question(step protocol.Step) question {
	return question{Attempt: m.attempt.Number, Asker: m.attempt.Roster.Describe(m.ranks[m.local]), call: call{step, m.schedule}}
}

func (m *manager) due(ctx context.Context, step protocol.Step) (bool, error) {
	if m.readOnly || kindAt(m.schedule, step.Step) != "" {
		return !m.readOnly, nil
	}
	q := m.question(step)
	return m.agenda.saves(ctx, q.call, func() (bool, error) { return askLead(ctx, m.desk, callDue, q) })
}

func (m *manager) begin(ctx context.Context, step protocol.Step) (begun protocol.Begun, err error) {
	if m.readOnly || step.Step < 0 {
		return begun, errors.New("a save needs a manager that can save, and a step that is not negative")
	}
	if m.begun != nil { // it gave up in the middle
		m.hand(&part{problem: protocol.Errorf(protocol.Invalid, "%s never finished copying its state", m.question(step).Asker)})
	}
	q := m.question(step)
	q.Number = m.calls
	outcome, err := m.decide(ctx, q)
	if ctx.Err() != nil && err != nil {
		return begun, err // the same call can be made again
	}
	if m.calls++; outcome.Save != nil {
		m.begun, m.stop, m.yields = m.folder.held(outcome.Save.ID), outcome.Stop, outcome.Yields
	}
	if m.begun != nil {
		begun = protocol.Begun{Save: true, Slot: m.begun.Slot, Blocks: m.blocks()}
	}
	begun.Failure = m.news(outcome.Failures)
	return begun, err
}

func (m *manager) blocks() bool { return m.stop || m.schedule.Blocking && m.begun.Kind != job.InMemory }

// news returns a failure that the rank has not yet been told of.
func (m *manager) news(all failures) *protocol.Error {
	untold := all.Count - m.told
	if untold <= 0 {
		return nil
	}
	if m.told = all.Count; untold > 1 {
		return protocol.Errorf(all.Last.Cause, "%s (as did %d before it)", all.Last, untold-1)
	}
	return all.Last
}

// hand gives the save that was begun the rank's part.
func (m *manager) hand(p *part) {
	s := m.begun
	m.folder.Change(func() { s.parts[m.first+m.local] = p })
	m.begun, m.last = nil, s.ID.Sequence
}

// headStart lets a rank have its answer before the runner's work competes for its core.
const headStart = time.Millisecond

func (m *manager) stage(ctx context.Context, caller Caller, staged *protocol.Stage) (exit bool, err error) {
	f, s, blocks := m.folder, m.begun, m.blocks() || staged.Streamed
	p := &part{source: caller, at: map[string]int64{}, blocked: protocol.Duration(staged.Blocked)}
	for _, t := range staged.Tensors {
		p.at[t.Name] = t.At
	}
	b, _, err := f.reserve(s.Slot, m.local, 0)
	if err == nil {
		err = cmp.Or(checkStaged(staged, b.length()), m.checkAuthor(s.Step, staged))
	}
	if err == nil {
		var releases []func()
		releases, err = p.takeServed(caller, staged, b)
		for _, release := range releases {
			defer release()
		}
	}
	switch who := m.attempt.Roster.Describe(caller.Index()); {
	case err != nil:
		p.problem = protocol.Errorf(forRank(err).Cause, "%s: %v", who, err)
	case staged.Problem != "":
		p.problem = protocol.Errorf(protocol.Invalid, "%s: %s", who, staged.Problem)
	case staged.Streamed && s.Kind == job.InMemory:
		p.problem = errNoRoom
	case !staged.Streamed:
		p.source = b
	}
	if m.hand(p); p.problem != nil {
		return false, err
	}
	f.vault.running.Go(func() {
		time.Sleep(headStart)
		table, err := s.tabulate(staged, p.source)
		f.Change(func() {
			if p.table = table; err != nil {
				p.problem = protocol.Errorf(protocol.PeerLost, "%s went away while its state was being read", m.attempt.Roster.Describe(caller.Index()))
			}
		})
	})
	if !blocks {
		return false, nil
	}
	if err := m.wait(ctx); err != nil || !m.stop {
		return false, err
	}
	if m.first+m.local == 0 {
		m.notice("step %d is saved; stopping", s.Step)
	}
	if m.yields {
		m.attempt.Reporter.Yielded()
	} else {
		m.attempt.Reporter.Halted()
	}
	return true, nil
}

// wait returns when all saves that the rank has staged have ended, with a failure that it has not yet been told of.
func (m *manager) wait(ctx context.Context) error {
	all, err := askLead(ctx, m.desk, callAwait, awaited{m.attempt.Number, &m.last})
	if failure := m.news(all); failure != nil {
		return failure
	}
	return err
}

// author is the manager that made a save.
type author struct {
	manager *manager
	step    int64
	entries []string
}

// checkAuthor catches two managers that save different things to one folder side by side, where
// each would replace the other's. A later one may follow an earlier.
func (m *manager) checkAuthor(step int64, staged *protocol.Stage) error {
	last := m.previous
	if staged.Problem != "" {
		return nil
	}
	if last.manager != nil && last.manager != m && (step == last.step || m.number < last.manager.number) {
		for _, name := range last.entries {
			if _, has := staged.Entries[name]; !has {
				return fmt.Errorf("another manager saves %q to %s too; give each its own folder, or one manager the whole state", name, m.spelled[0])
			}
		}
	}
	m.previous = author{m, step, slices.Sorted(maps.Keys(staged.Entries))}
	return nil
}
