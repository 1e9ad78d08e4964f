//go:build linux

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// desk serves a folder to one attempt's ranks on this node.
type desk struct {
	attempt *Attempt
	folder  *folder
	role    string
	crew    []member
	ranks   []int // the local ones, as indexes in the roster
	first   int   // the number of the first of them within the role
	seats   []seat
	agenda  agenda

	locations []storage.Location // the folder, and the snapshots' if they lie elsewhere
	readOnly  bool
	settings  atomic.Pointer[protocol.OpenCheckpoints] // the latest manager's
}

func (a *Attempt) openDesk(role string, locations []storage.Location, open *protocol.OpenCheckpoints) (*desk, error) {
	f := a.vault.openFolder(folderKey(role, open.ReadOnly, locations[0]))
	a.Lock()
	d := a.desks[f]
	if d == nil {
		d = &desk{attempt: a, folder: f, role: role, locations: locations, readOnly: open.ReadOnly}
		d.seat()
		a.desks[f] = d
	}
	a.Unlock()
	if !slices.Equal(d.locations, locations) {
		return nil, fmt.Errorf("%s is open already, with its snapshots in another folder", locations[0])
	}
	d.settings.Store(open)
	f.Change(func() { f.desk = d })
	return d, nil
}

func folderKey(role string, readOnly bool, at storage.Location) string {
	return fmt.Sprint(role, " ", readOnly, " ", at)
}

func (d *desk) seat() {
	r := d.attempt.Roster
	for index, rank := range r.Ranks {
		if rank.Role != d.role {
			continue
		}
		node := stored.Peer{Node: r.Nodes[rank.Node].Name, Address: r.Nodes[rank.Node].Vault}
		if len(d.crew) == 0 || d.crew[len(d.crew)-1].Peer != node {
			d.crew = append(d.crew, member{Peer: node, First: rank.Rank})
		}
		last := &d.crew[len(d.crew)-1]
		if last.Ranks++; rank.Node == r.Self {
			d.first, d.ranks = last.First, append(d.ranks, index)
		}
	}
	d.seats = make([]seat, len(d.ranks))
}

func (d *desk) world() int {
	last := d.crew[len(d.crew)-1]
	return last.First + last.Ranks
}

func peersOf(crew []member) []stored.Peer {
	peers := make([]stored.Peer, len(crew))
	for i, m := range crew {
		peers[i] = m.Peer
	}
	return peers
}

func (d *desk) notice(format string, args ...any) {
	d.attempt.Reporter.Notice(d.role, fmt.Sprintf(format, args...))
}

// askLead words a lead's absence for the ranks.
func askLead[Request, Result any](ctx context.Context, d *desk, m method[Request, Result], request Request) (Result, error) {
	result, err := m.call(ctx, d.folder, d.crew[0].Peer, request)
	if errors.Is(err, errGone) {
		err = protocol.Errorf(protocol.PeerLost, "attempt %d has ended or been replaced, and %v", d.attempt.Number, stored.ErrReplaced)
	}
	return result, err
}

// decide asks the lead once for all the node's ranks.
func (d *desk) decide(ctx context.Context, q question) (decision, error) {
	v := d.folder.vault
	return d.agenda.ask(ctx, q, len(d.ranks), v.running.Go, func() (decision, error) {
		forAll := q
		forAll.Asker = "a rank on " + v.config.Self.Node
		outcome, err := askLead(v.ctx, d, callDecide, forAll)
		if outcome.Save != nil {
			d.folder.makeRoom(d, *outcome.Save)
		}
		return outcome, err
	})
}

// flush returns when the node holds no save of this attempt's, or an earlier one's, that is still on its way to storage.
func (d *desk) flush(ctx context.Context, done bool) error {
	f := d.folder
	for {
		if l := f.leading(); l != nil && l.desk == d {
			if err := l.finish(done); !errors.Is(err, errGone) {
				return err
			}
		}
		var current session
		var unsettled bool
		f.Change(func() { current, unsettled = f.session, d.hasUnsettled() })
		if !unsettled {
			return nil
		}
		_, err := callAwait.call(ctx, f, current.Lead, awaited{Attempt: d.attempt.Number})
		if !isUnreachable(err) {
			return err // the lead reports on its saves
		}
		if d.othersTakeOver(ctx, current) {
			continue
		}
		if err := startLead(ctx, d, true); errors.Is(err, stored.ErrReplaced) {
			return nil // a later attempt adopts what it can
		} else if err != nil {
			return fmt.Errorf("finishing the saves of the runner on %s: %w", current.Lead.Node, err)
		}
	}
}

// hasUnsettled wants the folder's lock held.
func (d *desk) hasUnsettled() bool {
	return slices.ContainsFunc(d.folder.saves[:], func(s *save) bool {
		return s != nil && !s.settled && s.Kind != job.InMemory && s.Attempt <= d.attempt.Number
	})
}

// othersTakeOver gives the nodes before this one their turns. Two at once would only waste work.
func (d *desk) othersTakeOver(ctx context.Context, dead session) bool {
	f := d.folder
	before := slices.IndexFunc(d.crew, func(m member) bool { return m.Peer == f.vault.config.Self }) - 1
	turns, cancel := context.WithTimeout(ctx, time.Duration(min(before, 10))*f.vault.config.Patience/10)
	defer cancel()
	return f.Await(turns, func() bool { return f.session != dead }) == nil
}
