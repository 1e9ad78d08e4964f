//go:build linux

package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// restoration is one rank's reading of one candidate.
type restoration struct {
	*candidate
	search *search // the first rank's
	loader stored.Loader
	reader stored.Reader

	wanted    []protocol.StateTensor
	transfers []stored.Transfer
	checking  sync.WaitGroup
	intact    []bool // by wanted tensor: the rank copies it from its own buffer, where it matches its checksums
	problem   error
}

func (m *manager) restore(ctx context.Context, caller together.Caller, request protocol.Restore) (*protocol.Offer, error) {
	if m.attempt.transient {
		c, err := onFirstRank(m, caller, func() (*candidate, error) { return m.attempt.handed(ctx, request.From, m.locations[0], request.Step) })
		return m.offer(nil, c, err)
	}
	label, find, err := m.meaningOf(request)
	if err != nil {
		return nil, err
	}
	if err := caller.Meet(label); err != nil {
		return nil, err
	}
	var s *search
	c, err := onFirstRank(m, caller, func() (c *candidate, err error) {
		l := m.folder.leading()
		if l == nil {
			return nil, errGone
		}
		if s, err = find(l, ctx); err != nil {
			return nil, err
		}
		return s.next(ctx)
	})
	return m.offer(s, c, err)
}

// finder starts a search. Only the first rank's is called, so that all ranks get the same checkpoint.
type finder func(*lead, context.Context) (*search, error)

// meaningOf returns the call that all ranks must agree on, and how to find what it asks for.
func (m *manager) meaningOf(request protocol.Restore) (label string, _ finder, _ error) {
	if request.Path == "" {
		return "resume()", (*lead).searchNewest, nil
	}
	if job.RefersToCheckpoint(request.Path, request.Workdir) {
		return "load(" + request.Path + ")", func(l *lead, ctx context.Context) (*search, error) { return l.searchFor(ctx, request.Path) }, nil
	}
	at, err := m.attempt.Resolve(request.Path, request.Workdir, m.settings.Load().Variables["HOME"])
	return "load(" + at.String() + ")", func(l *lead, ctx context.Context) (*search, error) { return l.searchAtOrAsShipped(ctx, at) }, err
}

func (m *manager) offer(s *search, c *candidate, err error) (*protocol.Offer, error) {
	if m.restoring = nil; c == nil || err != nil {
		return nil, err
	}
	r := &restoration{candidate: c, search: s, loader: stored.Loader{Rank: m.first + m.local, Ranks: m.world()}}
	if c.Folder != "" { // all get the same, whatever differs between the ranks that gave it
		r.loader, r.reader = stored.Loader{Ranks: c.Manifest.Ranks}, m.folder.vault.openFolder(c.Folder).reader(c.Manifest, c.Holders)
	} else if r.reader, err = m.readerOf(c); err != nil {
		r.problem = err
	}
	m.restoring = r
	offer := &protocol.Offer{
		Name: c.Name, Step: c.Manifest.Step, Ranks: c.Manifest.Ranks,
		Entries: map[string]protocol.OfferedEntry{}, Tensors: map[string]protocol.OfferedTensor{},
	}
	if offer.Bytes = c.Manifest.Bytes(); len(c.Sites) > 0 {
		offer.Manifest = c.Sites[0].Location.Join(c.Dir, c.Manifest.ID.ManifestName()).String()
	}
	for name := range c.Manifest.Entries {
		value, err := c.Manifest.Value(name, r.loader)
		if offer.Entries[name] = (protocol.OfferedEntry{JSON: value.JSON}); err != nil {
			offer.Entries[name] = protocol.OfferedEntry{Problem: err.Error()}
		}
	}
	for name, tensor := range c.Manifest.Tensors {
		pieces, err := c.Manifest.Pieces(name, r.loader)
		if err != nil {
			offer.Tensors[name] = protocol.OfferedTensor{Problem: err.Error()}
			continue
		}
		whole, digest := pieces[0].Unsharded(), xxhash.New()
		for _, piece := range pieces {
			_ = binary.Write(digest, binary.LittleEndian, []uint32(piece.Checksums)) // a hash takes all
		}
		offer.Tensors[name] = protocol.OfferedTensor{
			Type: whole.Type, ItemBytes: whole.ItemBytes, Shape: append([]int64{}, whole.Shape...),
			Sharded: len(pieces[0].Whole) > 0, Common: tensor.Form == stored.Common, Digest: digest.Sum64(),
		}
	}
	return offer, nil
}

// readerOf tries memory, then storage as this node sees it, then other nodes' disks.
func (m *manager) readerOf(c *candidate) (stored.Reader, error) {
	var copies []stored.Source
	sites := slices.DeleteFunc(slices.Clone(c.Sites), func(s site) bool { return s.Node == "" || s.Peer == m.folder.vault.config.Self })
	if len(c.Sites) > 0 {
		sites = slices.Insert(sites[:min(len(sites), 3)], 0, site{Location: c.Sites[0].Location})
	}
	for _, s := range sites {
		place, err := m.folder.place(s)
		if err != nil {
			return stored.Reader{}, err
		}
		copies = append(copies, stored.Copy{Manifest: c.Manifest, Place: place, Dir: c.Dir})
	}
	reader := m.folder.reader(c.Manifest, c.Holders, copies...)
	var once sync.Once
	reader.Mended = func(damage error) { once.Do(func() { m.notice("WARNING: %v; reading another copy", damage) }) }
	return reader, nil
}

// want changes nothing unless every rank can have what it wants.
func (m *manager) want(caller together.Caller, want protocol.Want) ([]protocol.Direct, error) {
	r := m.restoring
	r.wanted, r.transfers, r.intact = want.Tensors, nil, make([]bool, len(want.Tensors))
	if want.Problem != "" {
		r.problem = errors.New(want.Problem)
	}
	for i := 0; i < len(r.wanted) && r.problem == nil; i++ {
		t := r.wanted[i]
		r.transfers = append(r.transfers, stored.Transfer{Want: arrayOf(t)})
		r.transfers[i].Pieces, r.problem = r.Manifest.Cover(t.Name, r.loader, arrayOf(t))
	}
	if failure := m.worst(caller, r.problem); failure != nil {
		m.restoring = nil
		return nil, protocol.Errorf(failure.Cause, "%s cannot be loaded: %s", r.Name, failure)
	}
	return m.findDirect(r), nil
}

// worst gives all ranks the gravest of their problems. Damage counts least, since an older save may mend that.
func (m *manager) worst(caller together.Caller, problem error) *protocol.Error {
	failure := forRank(problem)
	if m.world() == 1 {
		return failure
	}
	var bid uint8
	if failure != nil {
		if bid = 1; failure.Cause != protocol.Corrupt {
			bid, failure.Message = 2, fmt.Sprintf("%s (on rank %d)", failure, m.first+m.local)
		}
	}
	failure, err := together.Pick(caller, bid, failure)
	if err != nil {
		return forRank(err)
	}
	return failure
}

// findDirect returns the tensors that lie in the rank's own buffer just as it wants them, and starts to check them.
func (m *manager) findDirect(r *restoration) []protocol.Direct {
	direct := []protocol.Direct{}
	s := m.folder.held(r.Manifest.ID)
	if s == nil || len(r.Holders) == 0 {
		return direct
	}
	own, _, err := m.folder.reserve(s.Slot, m.local, 0)
	if err != nil {
		return direct
	}
	offsets := s.offsetsIn(own)
	for i, t := range r.transfers {
		if r.wanted[i].Served != 0 || len(t.Pieces) != 1 || !slices.Equal(t.Pieces[0].Shape, t.Want.Shape) {
			continue
		}
		if at, found := offsets(r.wanted[i].Name, t.Pieces[0]); found {
			direct = append(direct, protocol.Direct{Tensor: i, Slot: s.Slot, At: at})
		}
	}
	r.checking.Add(1)
	m.folder.vault.running.Go(func() {
		defer r.checking.Done()
		var checkers errgroup.Group
		checkers.SetLimit(min(runtime.GOMAXPROCS(0), 4))
		for _, d := range direct {
			checkers.Go(func() error {
				return s.use(func() error {
					piece := r.transfers[d.Tensor].Pieces[0]
					r.intact[d.Tensor] = piece.Checksums.Match(own.mapping[d.At:][:piece.Bytes()], 0)
					return nil
				})
			})
		}
		_ = checkers.Wait() // what was evicted is not intact
	})
	return direct
}

// offsetsIn returns a function that finds pieces in one rank's buffer.
func (s *save) offsetsIn(b *buffer) func(name string, piece *stored.Piece) (int64, bool) {
	f := s.desk.folder
	f.Lock()
	defer f.Unlock()
	for rank, p := range s.parts {
		if p.source == b {
			return func(name string, piece *stored.Piece) (int64, bool) { return p.at[name], piece.Ranks.Has(rank) }
		}
	}
	return func(string, *stored.Piece) (int64, bool) { return 0, false }
}

// fetch keeps any problem for finish, where all ranks hear of it.
func (m *manager) fetch(ctx context.Context, caller Caller, span protocol.Fetch) error {
	r := m.restoring
	if span.From < 0 || span.From > span.To || span.To > len(r.transfers) {
		return errors.New("those tensors were not wanted")
	}
	r.checking.Wait()
	var transfers []stored.Transfer
	for i := span.From; i < span.To && r.problem == nil; i++ {
		if t := r.transfers[i]; !r.intact[i] {
			t.Into, r.problem = destination(caller, r.wanted[i])
			transfers = append(transfers, t)
		}
	}
	if r.problem == nil {
		r.problem = r.reader.Fill(ctx, transfers)
	}
	return ctx.Err()
}

func (m *manager) finish(ctx context.Context, caller together.Caller) (*protocol.Offer, error) {
	r := m.restoring
	m.restoring = nil
	r.checking.Wait()
	failure := m.worst(caller, r.problem)
	switch {
	case failure == nil && r.search != nil:
		from := r.Name
		if len(r.Holders) > 0 {
			from = "memory"
		} else if saver := r.Manifest.Job; saver != "" && saver != m.folder.vault.config.Job {
			from += ", which the job " + saver + " saved"
		}
		m.notice("step %d is restored from %s", r.Manifest.Step, from)
		return nil, nil
	case failure == nil:
		return nil, nil
	case failure.Cause != protocol.Corrupt || r.Folder != "":
		return nil, protocol.Errorf(failure.Cause, "reading %s: %s", r.Name, failure)
	}
	c, err := onFirstRank(m, caller, func() (*candidate, error) {
		r.search.reject(failure.Message)
		return r.search.next(ctx)
	})
	return m.offer(r.search, c, err)
}
