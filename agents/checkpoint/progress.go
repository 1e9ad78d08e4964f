//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// progress is the lead's view of one save. Only its own goroutine writes it, with the lead's lock held.
type progress struct {
	header
	wish     wish
	holders  []holder
	manifest *stored.Manifest
	writers  map[int]stored.Peer // by file, as planned
	blocked  time.Duration
	// An earlier lead wrote its manifest. Unless it also said so, the registry or the mirror may lack it, and it is stored again.
	committed bool
	late      bool // it is being preserved, after its attempt's end

	awaiting map[string]bool // the nodes that have yet to stage it
	trouble  error           // with storage, while that is being retried
	staged   bool            // it will be no more complete than it is
	whole    bool            // it can be restored from memory
	durable  bool
	reported []job.Checkpoint // its commit, and what was deleted after that
	done     bool
	failure  error // with which it ended
}

func (h header) before(place int) member { return h.Crew[(place+len(h.Crew)-1)%len(h.Crew)] }

func (p *progress) nodes() []stored.Peer {
	nodes := make([]stored.Peer, len(p.holders))
	for i, h := range p.holders {
		nodes[i] = h.Peer
	}
	return nodes
}

// status completes "the save of step 4 …". It wants the lead's lock held.
func (p *progress) status() string {
	switch {
	case len(p.awaiting) > 0:
		return "is waiting for ranks on " + words.List(slices.Sorted(maps.Keys(p.awaiting)))
	case !p.staged:
		return "is being copied to other nodes"
	case p.trouble != nil:
		return "is being tried again, after: " + p.trouble.Error()
	}
	return "is on its way to storage"
}

var errLost = protocol.Errorf(protocol.PeerLost, "part of it was lost with a node")

// launch wants the lock held.
func (l *lead) launch(p *progress) {
	l.held = append(l.held, p)
	l.folder.vault.running.Go(func() {
		err := l.stage(p)
		l.Change(func() { p.staged = true })
		record, recorded := l.record(p), err == nil && !p.durable
		if recorded {
			l.desk.attempt.Reporter.Record(record)
		}
		if recorded && p.Kind != job.InMemory {
			err = l.store(p, &record)
		}
		if l.ctx.Err() == nil { // or else it is the next lead's
			l.conclude(p, record, err)
		}
	})
}

// stage takes a save as far as being complete in memory.
func (l *lead) stage(p *progress) error {
	streamed, err := l.plan(p)
	if err != nil {
		return err
	}
	sealed, _ := callSeal.each(l.ctx, l.folder, p.nodes(), p.manifest)
	var holders []holder
	for i, h := range p.holders {
		if sealed[i] {
			holders = append(holders, h)
		}
	}
	if !streamed && len(holders) == len(p.Crew) && len(holders) > 1 {
		holders = l.mirror(p, holders)
	}
	whole := wholeIn(p.manifest, holders)
	l.Change(func() { p.holders, p.whole = holders, whole && !streamed })
	if !whole {
		return errLost
	}
	return nil
}

// mirror takes all of a save's crew, and returns those that are still there. If one has
// no room, the save is less safe, but no less complete.
func (l *lead) mirror(p *progress, holders []holder) (alive []holder) {
	errs := atOnce(len(holders), func(i int) error {
		if holders[i].Mirrored != nil {
			return nil
		}
		_, err := callMirror.call(l.ctx, l.folder, holders[i].Peer, mirrorOrder{p.ID, p.before(i)})
		if err == nil {
			holders[i].Mirrored = new(p.before(i))
		}
		return err
	})
	for i, h := range holders {
		if !isUnreachable(errs[i]) {
			alive = append(alive, h)
		}
	}
	return alive
}

// plan gives a save its manifest: the one that a node has, or a new one.
func (l *lead) plan(p *progress) (streamed bool, err error) {
	awaiting := map[string]bool{}
	for _, h := range p.holders {
		awaiting[h.Node] = true
	}
	l.Change(func() { p.awaiting = awaiting })
	defer l.Change(func() { p.awaiting = nil })
	ctx, giveUp := context.WithCancelCause(l.ctx)
	defer giveUp(nil)
	answers := make([]gathered, len(p.holders))
	errs := atOnce(len(p.holders), func(i int) (err error) {
		answers[i], err = callGather.call(ctx, l.folder, p.holders[i].Peer, p.header)
		if err != nil && p.ID.Epoch == l.claim.Epoch { // no node can have the manifest
			giveUp(err)
		}
		l.Change(func() { delete(awaiting, p.holders[i].Node) })
		return err
	})
	var manifest *stored.Manifest
	var parts []stored.Part
	var blocked time.Duration
	for node, answer := range answers {
		manifest, blocked, streamed = cmp.Or(manifest, answer.Manifest), max(blocked, answer.Blocked), streamed || answer.Streamed
		for _, part := range answer.Parts {
			part.Node = node
			parts = append(parts, part)
		}
	}
	writers := map[int]stored.Peer{}
	if manifest == nil {
		if err := cmp.Or(context.Cause(ctx), cmp.Or(errs...)); err != nil {
			return false, err
		} else if len(p.holders) < len(p.Crew) {
			return false, errLost
		}
		manifest = &stored.Manifest{ID: p.ID, Step: p.Step, Job: l.claim.Job, Created: p.At.UTC()}
		for file, node := range stored.Plan(manifest, parts) {
			writers[file] = p.holders[node].Peer
		}
	}
	l.Change(func() { p.manifest, p.writers, p.blocked = manifest, writers, blocked })
	return streamed, nil
}

// conclude tells the nodes, the registry and the ranks how a save has ended.
func (l *lead) conclude(p *progress, record job.Checkpoint, err error) {
	var failure *protocol.Error
	cause := forRank(err)
	declined := cause != nil && *cause == *errNoRoom
	// What a dead attempt had not finished staging was never a save. A whole one may have been resumed from.
	abandoned := cause != nil && p.ID.Epoch < l.claim.Epoch && cause.Cause != protocol.Invalid && !p.whole && !l.standIn
	switch {
	case err == nil || declined || p.durable || p.committed:
	case abandoned && p.manifest == nil:
	case abandoned:
		l.desk.notice("WARNING: the save of step %d is passed over: %v", p.Step, err)
	default:
		failure = protocol.Errorf(cause.Cause, "saving step %d failed: %s", p.Step, cause.Message)
	}
	if failure != nil && (p.manifest != nil || failure.Cause != protocol.PeerLost) && !errors.Is(err, errGone) {
		l.desk.notice("%s", failure)
		if record.State, record.Error = job.CheckpointFailed, cause.Message; p.Kind != job.InMemory {
			l.desk.attempt.Reporter.Record(record)
		}
	}
	if err == nil && p.wish.number > 0 {
		resetStopFile(l.desk, p.wish.number)
	}
	if p.Kind != job.InMemory {
		news := settlement{ID: p.ID, Durable: p.durable, Witness: l.witness(p), Records: p.reported}
		callSettle.each(l.ctx, l.folder, p.nodes(), news) // a node that misses this will ask
	}
	l.Change(func() {
		p.failure = err
		if p.done, l.cramped = true, l.cramped || declined; failure != nil {
			l.failures = failures{l.failures.Count + 1, failure}
		}
		if p.Kind != job.InMemory && p.ID.Compare(l.last) > 0 { // one that fails early ends before those ahead of it
			l.last, l.unsaved = p.ID, failure
		}
	})
}
