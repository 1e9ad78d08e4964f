//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// lead is the runner in charge of a folder, for one epoch.
type lead struct {
	desk    *desk
	folder  *folder
	claim   stored.Claim
	shelves []*shelf // as the desk's locations
	agenda  agenda
	pings   singleflight.Group
	ctx     context.Context // ends when another lead takes over
	depose  context.CancelFunc
	// These let go of the places that this node reaches by itself, and of those on other nodes' disks.
	releaseOwn, releaseOthers func()
	standIn                   bool // it has taken over from a dead lead, and only finishes the saves

	preserving sync.Mutex // guards preserved; taken before the other lock
	preserved  *preservation

	wake.Guard // of the rest
	sequence   int64
	held       []*progress // what the nodes have in their slots, oldest first
	orders     orderBook
	damaged    map[stored.ID]bool
	mentions   map[stored.ID][]string // by a stored save's entries
	failures   failures
	raised     int             // of the failures, those that ranks have been told of
	last       stored.ID       // the newest save to storage that has ended
	unsaved    *protocol.Error // why that failed, if it did
	cramped    bool            // some rank has no room for a save
	unread     bool            // the folder had checkpoints, and the ranks have loaded none
	closing    bool            // the attempt is over
}

// startLead makes this node the lead. To take over is to finish a dead lead's saves, after the attempt's end.
func startLead(ctx context.Context, d *desk, takingOver bool) (err error) {
	f, config := d.folder, d.folder.vault.config
	l := &lead{desk: d, folder: f, damaged: map[stored.ID]bool{}, standIn: takingOver, closing: takingOver}
	l.releaseOwn, l.releaseOthers = func() {}, func() {}
	l.claim = stored.Claim{
		Owner: stored.Owner{Job: config.Job, Attempt: d.attempt.Number, Role: d.role, Runners: peersOf(d.crew)}, Beat: config.Patience / 5,
	}
	l.claim.Epoch = int64(d.attempt.Number) // unless it claims the folder
	l.claim.Token = stored.NewToken()
	writes := !d.readOnly && !d.attempt.transient
	for _, at := range d.locations {
		var s *shelf
		if !writes {
			s = &shelf{folder: f, location: at} // it is surveyed when it is read
		} else if s, err = d.surveyToWrite(ctx, at, takingOver); err != nil {
			return err
		}
		l.shelves = append(l.shelves, s)
	}
	l.ctx, l.depose = context.WithCancel(f.vault.ctx)
	var inStorage []option
	if writes {
		inStorage, err = l.claimFolders(ctx)
	}
	if err == nil {
		err = l.assemble(ctx, inStorage)
	}
	if err != nil {
		l.release()
		l.depose()
	}
	return err
}

// claimFolders returns what they have.
func (l *lead) claimFolders(ctx context.Context) ([]option, error) {
	var places []stored.Place
	var claimed []job.Folder
	for _, s := range l.shelves {
		sites, _, err := s.targets(ctx)
		_, all, listErr := s.all(ctx)
		if err = cmp.Or(err, listErr); err != nil {
			return nil, err
		}
		places, claimed = append(places, all...), append(claimed, job.Folder{Path: s.location.String()})
		if !s.location.IsS3() { // also if it is shared, since other nodes may not share it
			claimed[len(claimed)-1].Nodes = s.nodeNames(sites)
		}
	}
	inStorage, absent, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	l.unread = slices.ContainsFunc(inStorage, func(o option) bool { return o.found.Committed() })
	terms := stored.Terms{Continue: l.standIn, Notify: func(text string) { l.desk.notice("%s", text) }}
	if len(inStorage) > 0 {
		terms.After = inStorage[0].id.Epoch
	}
	for _, k := range absent { // or on its return, its checkpoints would pass for newer than this job's
		newest, _ := stored.ParseID(k.Newest) // or epoch 0
		terms.After = max(terms.After, newest.Epoch)
	}
	if err := l.claim.Acquire(ctx, places, terms); err != nil {
		return nil, err
	}
	for _, record := range claimed {
		l.desk.attempt.Reporter.Claimed(record)
	}
	isOwn := func(place stored.Place) bool {
		return place.Node == "" || place.Node == l.folder.vault.config.Self.Node
	}
	l.releaseOthers = l.hold(slices.DeleteFunc(slices.Clone(places), isOwn))
	l.releaseOwn = l.hold(slices.DeleteFunc(places, func(place stored.Place) bool { return !isOwn(place) }))
	return inStorage, nil
}

// hold shows other jobs that this one lives, until it is released or the lead ends.
func (l *lead) hold(places []stored.Place) (release func()) {
	holding, stop := context.WithCancel(l.ctx)
	var beats sync.WaitGroup
	for _, place := range places {
		beats.Go(func() { l.claim.Hold(holding, place) })
	}
	l.folder.vault.running.Go(beats.Wait)
	return sync.OnceFunc(func() {
		stop()
		beats.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), l.claim.Beat)
		defer cancel()
		atOnce(len(places), func(i int) error { return l.claim.Release(ctx, places[i]) }) // or else the next job waits a little
	})
}

func (l *lead) release() {
	l.releaseOthers()
	l.releaseOwn()
}

// assemble has the role's runners, and those of the attempt before, follow this lead, and adopts their saves.
func (l *lead) assemble(ctx context.Context, inStorage []option) error {
	f := l.folder
	current := session{l.claim.Epoch, f.vault.config.Self}
	nodes := peersOf(l.desk.crew)
	for _, former := range l.claim.Former {
		for _, runner := range former.Runners {
			known := slices.ContainsFunc(nodes, func(node stored.Peer) bool { return node.Node == runner.Node })
			if !known && !slices.Contains(l.desk.attempt.Lost, runner.Node) {
				nodes = append(nodes, runner)
			}
		}
	}
	holdings := make([][]holding, len(nodes))
	err := cmp.Or(atOnce(len(nodes), func(i int) (err error) {
		asking, former := ctx, i >= len(l.desk.crew)
		if former { // it may have been lost since
			var cancel context.CancelFunc
			asking, cancel = context.WithTimeout(ctx, l.claim.Beat)
			defer cancel()
		}
		if holdings[i], err = callJoin.call(asking, f, nodes[i], current); former || l.closing {
			return nil
		}
		return err
	})...)
	if err != nil {
		return err
	}
	l.adopt(nodes, holdings, inStorage)
	f.Change(func() {
		if f.session == current {
			f.lead = l
		} else {
			err = fmt.Errorf("another runner has taken over the folder, so this one %w", stored.ErrReplaced)
		}
	})
	return err
}

func (l *lead) adopt(nodes []stored.Peer, holdings [][]holding, inStorage []option) {
	var held []*progress
	for i, ofNode := range holdings {
		for _, h := range ofNode {
			at := slices.IndexFunc(held, func(p *progress) bool { return p.ID == h.ID })
			if at < 0 {
				at, held = len(held), append(held, &progress{header: h.header})
			}
			p := held[at]
			p.durable = p.durable || h.Durable
			p.committed = slices.ContainsFunc(inStorage, func(o option) bool { return o.id == h.ID && o.found.Committed() })
			if place := slices.IndexFunc(h.Crew, func(m member) bool { return m.Peer == nodes[i] }); place >= 0 {
				if p.holders = append(p.holders, holder{member: h.Crew[place]}); h.Mirrors {
					p.holders[len(p.holders)-1].Mirrored = new(h.before(place))
				}
			}
		}
	}
	slices.SortFunc(held, func(a, b *progress) int { return a.ID.Compare(b.ID) })
	l.Change(func() {
		for _, p := range held {
			slices.SortFunc(p.holders, func(a, b holder) int { return cmp.Compare(a.First, b.First) })
			l.launch(p)
		}
	})
}

// awaited names the saves to wait for: all of the attempts up to one, or only up to a sequence number.
type awaited struct {
	Attempt int    `json:"attempt"`
	Through *int64 `json:"through,omitempty"` // from a rank, which will raise any failure
}

func (l *lead) awaitSaves(ctx context.Context, which awaited) (all failures, err error) {
	err = l.Await(ctx, func() bool {
		if slices.ContainsFunc(l.held, func(p *progress) bool {
			wanted := which.Through == nil || p.ID.Epoch < l.claim.Epoch || p.ID.Sequence <= *which.Through
			return !p.done && p.Attempt <= which.Attempt && wanted
		}) {
			return false
		}
		if all = l.failures; which.Through != nil {
			l.raised = all.Count
		}
		return true
	})
	return all, err
}

// explain says what the saves under way are waiting for.
func (l *lead) explain(context.Context, nothing) (string, error) {
	l.Lock()
	defer l.Unlock()
	var reasons []string
	for _, p := range l.held {
		if !p.done {
			reasons = append(reasons, fmt.Sprintf("the save of step %d %s", p.Step, p.status()))
		}
	}
	return strings.Join(reasons, "; "), nil
}

func (l *lead) ping(ctx context.Context, _ nothing) (nothing, error) {
	result := l.pings.DoChan("", func() (any, error) {
		for _, at := range l.desk.locations {
			_, errs := callProbe.each(l.ctx, l.folder, peersOf(l.desk.crew), probe{at, stored.MarkerName()})
			if err := cmp.Or(errs...); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	select {
	case outcome := <-result:
		return nothing{}, outcome.Err
	case <-ctx.Done():
		return nothing{}, context.Cause(ctx)
	}
}

// finish returns when all saves have ended, with a failure that the job should end with.
func (l *lead) finish(done bool) error {
	l.Change(func() { l.closing = true })
	if _, err := l.awaitSaves(l.ctx, awaited{Attempt: l.desk.attempt.Number}); err != nil {
		return cmp.Or(l.folder.vault.ctx.Err(), errGone)
	}
	l.releaseOthers() // while their runners are still there; the home alone keeps other jobs out
	if done {
		l.releaseOwn()
	}
	l.Lock()
	defer l.Unlock()
	failure := l.unsaved
	if l.raised < l.failures.Count {
		failure = l.failures.Last
	}
	if failure == nil || failure.Cause == protocol.PeerLost && !done { // that loss is the attempt's failure, or came of stopping it
		return nil
	}
	return failure
}
