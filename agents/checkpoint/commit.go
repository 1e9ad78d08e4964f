//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func (l *lead) shelfFor(kind job.CheckpointKind) *shelf {
	if kind == job.Snapshot {
		return l.shelves[len(l.shelves)-1]
	}
	return l.shelves[0]
}

// upload is one save on its way to a shelf.
type upload struct {
	*progress
	lead    *lead
	shelf   *shelf
	dir     string
	alive   []holder
	targets []site
	offered bool // its manifest has been sent
}

// store makes a save durable, after those before it, and then deletes what that makes needless.
func (l *lead) store(p *progress, record *job.Checkpoint) error {
	err := l.Await(l.ctx, func() bool {
		return !slices.ContainsFunc(l.held, func(other *progress) bool {
			return !other.done && other.Kind != job.InMemory && other.ID.Compare(p.ID) < 0
		})
	})
	if err != nil {
		return err
	}
	u := &upload{progress: p, lead: l, shelf: l.shelfFor(p.Kind), alive: slices.Clone(p.holders)}
	if err := u.persist(); err != nil {
		u.withdraw()
		return err
	}
	l.Change(func() { p.durable = true })
	record.State, record.Path, record.Durable = job.CheckpointDurable, u.shelf.location.Join(u.dir).String(), time.Since(p.At)
	if u.shelf.nodes {
		record.Nodes = u.shelf.nodeNames(u.targets)
	}
	u.report(*record)
	if l.standIn || p.late {
		return nil // only a role's first node is told what is pinned, and only until its attempt has ended
	}
	if err := u.prune(); err != nil && l.ctx.Err() == nil {
		l.desk.notice("step %d is saved, but older checkpoints could not be deleted: %v", p.Step, err)
	}
	return nil
}

// persist tries for as long as the schedule says.
func (u *upload) persist() error {
	l, pauses := u.lead, backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 5*time.Second
	var deadline time.Time
	for {
		holders := len(u.alive)
		err := u.try(l.ctx)
		if err == nil || l.ctx.Err() != nil || errors.Is(err, stored.ErrReplaced) || errors.Is(err, errLost) {
			return err
		}
		if len(u.alive) < holders {
			continue // a writer has died, which says nothing about storage
		}
		if deadline.IsZero() {
			patience := protocol.Duration(u.Schedule.RetryFor)
			if deadline = time.Now().Add(patience); patience > 0 {
				l.desk.notice("saving step %d will be tried again for up to %s: %v", u.Step, patience, err)
			}
		}
		if time.Now().After(deadline) {
			return err
		}
		l.Change(func() { u.trouble = err })
		wake.Sleep(l.ctx, min(pauses.NextBackOff(), time.Until(deadline)))
	}
}

func (u *upload) try(ctx context.Context) (err error) {
	l := u.lead
	var places []stored.Place
	if u.targets, places, err = u.shelf.targets(ctx); err != nil {
		return err
	}
	if err := l.claim.Check(ctx, places); err != nil {
		return err
	}
	if u.dir == "" {
		if u.dir, err = u.chooseDir(ctx); err != nil {
			return err
		}
	}
	// The second look is the proof: a folder that has stopped being shared would take the files, and hide them.
	for _, write := range []bool{true, false} {
		missing, err := u.missing(ctx, places)
		if err == nil && write {
			err = u.write(ctx, missing)
		} else if err == nil && len(missing) > 0 {
			err = fmt.Errorf("%s was written, but is not there", places[0].Describe(path.Join(u.dir, u.manifest.Files[missing[0].File].Name)))
		}
		if err != nil {
			return err
		}
	}
	encoded, err := u.manifest.Encode()
	if err = cmp.Or(err, l.checkClaim(ctx, u.shelf)); err != nil {
		return err
	}
	u.offered = true
	return cmp.Or(atOnce(len(places), func(i int) error {
		return places[i].Store.Put(ctx, path.Join(u.dir, u.ID.ManifestName()), storage.Bytes(encoded))
	})...)
}

func (l *lead) checkClaim(ctx context.Context, s *shelf) error {
	_, places, err := s.all(ctx)
	if err != nil {
		return err
	}
	return l.claim.Check(ctx, places)
}

// chooseDir gives a snapshot the slot that does not hold the newest good one, unless it has a slot already.
func (u *upload) chooseDir(ctx context.Context) (string, error) {
	if u.Kind != job.Snapshot {
		return strconv.FormatInt(u.Step, 10), nil
	}
	slots := []string{"1", "0"}
	if len(u.lead.shelves) == 1 {
		slots = []string{"snapshot/1", "snapshot/0"}
	}
	_, places, err := u.shelf.all(ctx)
	var all []stored.Found
	for _, slot := range slots {
		found, listErr := stored.ListDir(ctx, places, slot)
		all, err = append(all, found...), cmp.Or(err, listErr)
	}
	if err != nil {
		return "", err
	}
	if own := slices.IndexFunc(all, func(f stored.Found) bool { return f.ID == u.ID && f.Committed() }); own >= 0 {
		return all[own].Dir, nil
	}
	stored.SortNewestFirst(all)
	newest := slices.IndexFunc(all, func(f stored.Found) bool { return f.Committed() && !u.lead.isDamaged(f.ID) })
	if newest >= 0 && all[newest].Dir == slots[0] {
		return slots[1], nil
	}
	return slots[0], nil
}

func (l *lead) isDamaged(id stored.ID) bool {
	l.Lock()
	defer l.Unlock()
	return l.damaged[id]
}

// missing leaves out the files that an earlier try, or an earlier lead, has written.
func (u *upload) missing(ctx context.Context, places []stored.Place) (orders []writeOrder, err error) {
	for i, place := range places {
		listed, err := place.Store.List(ctx, u.dir, 1)
		if err != nil {
			return nil, err
		}
		for number, file := range u.manifest.Files {
			if !slices.Contains(listed, storage.File{Name: path.Join(u.dir, file.Name), Size: file.Bytes}) {
				orders = append(orders, writeOrder{ID: u.ID, File: number, Holders: u.alive, To: u.targets[i], Dir: u.dir})
			}
		}
	}
	return orders, nil
}

// write has each file written by the node that it was planned for, or else by any other.
func (u *upload) write(ctx context.Context, orders []writeOrder) error {
	if !wholeIn(u.manifest, u.alive) {
		return errLost
	}
	writers := make([]stored.Peer, len(orders))
	errs := atOnce(len(orders), func(i int) error {
		planned := slices.IndexFunc(u.alive, func(h holder) bool { return h.Peer == u.writers[orders[i].File] })
		if writers[i] = u.alive[orders[i].File%len(u.alive)].Peer; planned >= 0 {
			writers[i] = u.alive[planned].Peer
		}
		_, err := callWrite.call(ctx, u.lead.folder, writers[i], orders[i])
		return err
	})
	for i, err := range errs {
		if isUnreachable(err) {
			u.alive = slices.DeleteFunc(slices.Clone(u.alive), func(h holder) bool { return h.Peer == writers[i] })
		} else if err != nil && forRank(err).Cause == protocol.Corrupt {
			return fmt.Errorf("%w, or with a rank: %w", errLost, err)
		}
	}
	if len(u.alive) == 0 {
		return errLost
	}
	return cmp.Or(errs...)
}

// withdraw deletes the files of a save that has failed, which may be what fills the disk.
func (u *upload) withdraw() {
	l := u.lead
	ctx, cancel := context.WithTimeout(l.ctx, l.folder.vault.config.Patience)
	defer cancel()
	u.shelf.setSwept(false)
	mayYetCommit := u.offered && u.shelf.location.IsS3() // a request that was given up can still land
	if u.dir == "" || mayYetCommit || l.checkClaim(ctx, u.shelf) != nil {
		return
	}
	_, places, _ := u.shelf.all(ctx) // or else the next save sweeps up
	all, _ := stored.ListDir(ctx, places, u.dir)
	for _, found := range all {
		if found.ID == u.ID && !found.Committed() {
			_ = found.Remove(ctx)
		}
	}
}
