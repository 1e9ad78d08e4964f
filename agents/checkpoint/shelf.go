//go:build linux

package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
	"github.com/rankyard/rankyard/internal/stored"
)

// site is a location as one node sees it; or with no node, as each does.
type site struct {
	Location storage.Location `json:"location"`
	stored.Peer
	Ticket string `json:"ticket,omitempty"` // if it is served by the node's agent, not by a runner
}

func (f *folder) place(s site) (place stored.Place, err error) {
	v := f.vault
	place = stored.Place{Location: s.Location, Node: s.Node}
	if s.Node == "" || s.Peer == v.config.Self {
		place.Store, err = s.Location.Open(f.environment())
	} else {
		place.Store = remote.Store(v.clientFor(s.Ticket), "http://"+s.Address+"/files", s.Location)
	}
	return place, err
}

// shelf is where the files of one location are.
type shelf struct {
	folder   *folder
	location storage.Location
	homes    []site   // where new saves may go, the best first; two take each
	nodes    bool     // the homes are nodes' own disks
	keepers  []Keeper // nodes outside the role that have had the location

	mu    sync.Mutex // guards the rest
	swept bool
	sites []site // all that may have files
}

// probe has a node prove that it can use a location.
type probe struct {
	Location storage.Location `json:"location"`
	Marker   string           `json:"marker"` // a file that the lead has just written; if empty, the node only looks
}

type probed struct {
	SeesMarker bool `json:"sees_marker"`
	HasFiles   bool `json:"has_files"`
}

func (f *folder) probe(ctx context.Context, p probe) (result probed, err error) {
	place, err := f.place(site{Location: p.Location})
	if err == nil && p.Marker != "" {
		err = writeReadDelete(ctx, place.Store)
		result.SeesMarker = err == nil && sees(ctx, place, p.Marker)
	}
	if err == nil && !result.SeesMarker {
		var files []storage.File
		files, err = place.Store.List(ctx, "", 3)
		result.HasFiles = len(files) > 0
	}
	if err != nil {
		return result, fmt.Errorf("%s cannot use %s: %w", f.vault.config.Self.Node, p.Location, err)
	}
	return result, nil
}

func writeReadDelete(ctx context.Context, store storage.Store) error {
	name := stored.MarkerName()
	if err := store.Put(ctx, name, storage.Bytes(name)); err != nil {
		return err
	}
	back, err := store.Get(ctx, name)
	if err == nil && !bytes.Equal(back, []byte(name)) {
		err = errors.New("a file that it wrote came back changed")
	}
	return cmp.Or(err, store.Delete(ctx, name))
}

func sees(ctx context.Context, place stored.Place, marker string) bool {
	_, err := place.Store.Get(ctx, marker)
	return err == nil
}

// surveyToWrite proves that every node can write, read and delete, and finds out whether they share the folder.
// When taking over, nodes that cannot be reached are left out.
func (d *desk) surveyToWrite(ctx context.Context, at storage.Location, takingOver bool) (*shelf, error) {
	f, marker := d.folder, stored.MarkerName()
	own, err := f.place(site{Location: at})
	if err == nil {
		err = own.Store.Create(ctx, marker, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot use %s: %w", f.vault.config.Self.Node, at, err)
	}
	defer func() { _ = own.Store.Delete(ctx, marker) }() // the probes find out whether that works
	if at.IsS3() && !errors.Is(own.Store.Create(ctx, marker, []byte(marker)), fs.ErrExist) {
		d.notice("the server of %s ignores conditional writes: of two jobs that start there at the same moment, one is refused only at its first save", at)
	}
	self := site{Location: at, Peer: f.vault.config.Self}
	s := &shelf{folder: f, location: at, homes: []site{self}, sites: []site{self}}
	results, errs := callProbe.each(ctx, f, peersOf(d.crew), probe{at, marker})
	for i, m := range d.crew {
		switch {
		case takingOver && isUnreachable(errs[i]):
		case errs[i] != nil:
			return nil, errs[i]
		case !results[i].SeesMarker && at.IsS3():
			return nil, fmt.Errorf("%s and %s do not mean the same by %s; compare their AWS variables", self.Node, m.Node, at)
		case !results[i].SeesMarker:
			if s.homes = append(s.homes, site{Location: at, Peer: m.Peer}); results[i].HasFiles {
				s.sites = append(s.sites, s.homes[len(s.homes)-1])
			}
		}
	}
	if s.nodes = !at.IsS3() && (len(s.homes) > 1 || len(d.crew) == 1 || takingOver); len(s.homes) == 1 {
		s.homes[0].Peer, s.sites[0].Peer = stored.Peer{}, stored.Peer{}
	}
	if takingOver || at.IsS3() {
		return s, nil
	}
	return s, s.addKeepers(ctx, d, marker, s.nodes)
}

// surveyToRead finds who has files at a location, and writes nothing.
func (d *desk) surveyToRead(ctx context.Context, at storage.Location) (*shelf, error) {
	f := d.folder
	s := &shelf{folder: f, location: at, sites: []site{{Location: at}}}
	own, err := f.place(s.sites[0])
	if err != nil || at.IsS3() {
		return s, err
	}
	if len(d.crew) > 1 {
		s.sites[0].Peer = f.vault.config.Self
	}
	here, _ := stored.ListDir(ctx, []stored.Place{own}, "") // the caller's listing meets any error again
	visible := slices.ContainsFunc(here, stored.Found.Committed)
	others := peersOf(d.crew[1:])
	if visible {
		others = others[:min(len(others), 1)] // for its mirror
	}
	results, errs := callProbe.each(ctx, f, others, probe{Location: at})
	for i, node := range others {
		if results[i].HasFiles {
			s.sites = append(s.sites, site{Location: at, Peer: node})
		}
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return s, s.addKeepers(ctx, d, "", !visible)
}

// addKeepers adds the nodes outside the role where earlier attempts and jobs have left the
// location. Only the server knows them; unless they are needed, it is not waited for.
func (s *shelf) addKeepers(ctx context.Context, d *desk, marker string, needed bool) error {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	slow := time.AfterFunc(s.folder.vault.config.Patience/5, func() {
		if !needed {
			cancel()
		} else {
			d.notice("waiting for the server to say whether other nodes have checkpoints at %s", s.location)
		}
	})
	keepers, err := d.attempt.locate(asking, s.location)
	if slow.Stop(); err != nil && needed {
		return err
	}
	keepers = slices.DeleteFunc(keepers, func(k Keeper) bool {
		return slices.ContainsFunc(d.crew, func(m member) bool { return m.Node == k.Node })
	})
	for _, k := range keepers {
		other := site{s.location, stored.Peer{Node: k.Node, Address: k.Address}, k.Ticket}
		place, _ := s.folder.place(other) // only a local one can fail
		present := k.Address != "" && d.hears(ctx, place)
		if present && marker != "" && sees(ctx, place, marker) {
			continue // it has the very same folder
		}
		if s.keepers = append(s.keepers, k); present {
			s.sites = append(s.sites, other)
		}
	}
	return nil
}

// hears gives a node that the job has just lost only a moment to answer.
func (d *desk) hears(ctx context.Context, place stored.Place) bool {
	if slices.Contains(d.attempt.Lost, place.Node) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.folder.vault.config.Patience/20)
		defer cancel()
	}
	return answers(ctx, place) && ctx.Err() == nil
}

// absent returns the keepers that are not among the sites which have answered.
func (s *shelf) absent(answered []site) []Keeper {
	return slices.DeleteFunc(slices.Clone(s.keepers), func(k Keeper) bool {
		return slices.ContainsFunc(answered, func(at site) bool { return at.Node == k.Node })
	})
}

func answers(ctx context.Context, place stored.Place) bool {
	if place.Node == "" {
		return true
	}
	_, err := place.Store.List(ctx, stored.OwnerDir, 1)
	return !isUnreachable(err)
}

// reach returns the first sites that answer, up to a number, and their places.
func (s *shelf) reach(ctx context.Context, candidates []site, most int) (sites []site, places []stored.Place, err error) {
	for _, candidate := range candidates {
		place, err := s.folder.place(candidate)
		if err != nil {
			return nil, nil, err
		}
		if len(sites) < most && answers(ctx, place) {
			sites, places = append(sites, candidate), append(places, place)
		}
	}
	return sites, places, nil
}

// all returns every site that may have files, and answers. A keeper that does not is given up,
// since its loss does not end the attempt, and every save would wait for it.
func (s *shelf) all(ctx context.Context) ([]site, []stored.Place, error) {
	s.mu.Lock()
	sites := slices.Clone(s.sites)
	s.mu.Unlock()
	answered, places, err := s.reach(ctx, sites, len(sites))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sites = slices.DeleteFunc(s.sites, func(at site) bool { return err == nil && at.Ticket != "" && !slices.Contains(answered, at) })
	return answered, places, err
}

// targets returns where a save should go now: a home and, if nodes have disks of their own, a mirror.
func (s *shelf) targets(ctx context.Context) ([]site, []stored.Place, error) {
	sites, places, err := s.reach(ctx, s.homes, 2)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, target := range sites {
		if !slices.Contains(s.sites, target) {
			s.sites = append(s.sites, target)
		}
	}
	return sites, places, err
}

func (s *shelf) nodeNames(sites []site) (names []string) {
	for _, at := range sites {
		names = append(names, cmp.Or(at.Node, s.folder.vault.config.Self.Node))
	}
	return names
}
