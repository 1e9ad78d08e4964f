//go:build linux

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// option is a save that might be restored.
type option struct {
	id    stored.ID
	found stored.Found // with no copies, if it is only in memory
	shelf int
	sites []site // of the copies
}

// candidate is what each rank is told, to read a save.
type candidate struct {
	Name     string           `json:"name"`
	Manifest *stored.Manifest `json:"manifest"`
	Holders  []holder         `json:"holders,omitempty"`
	Sites    []site           `json:"sites,omitempty"`
	Dir      string           `json:"dir"`
	Folder   string           `json:"folder,omitempty"` // the key of another role's, if that has handed it over
}

func optionOf(found stored.Found, sites []site) option {
	return option{id: found.ID, found: found, sites: slices.DeleteFunc(slices.Clone(sites), func(s site) bool {
		return !slices.ContainsFunc(found.Copies, func(c stored.Listed) bool { return c.Place.Node == s.Node })
	})}
}

// list returns what the folder has in storage, newest first, and the nodes that may have more.
func (l *lead) list(ctx context.Context) (options []option, absent []Keeper, err error) {
	for number, s := range l.shelves {
		if l.desk.readOnly {
			if s, err = l.desk.surveyToRead(ctx, s.location); err != nil {
				return nil, nil, err
			}
		}
		sites, places, err := s.all(ctx)
		if err != nil {
			return nil, nil, err
		}
		all, err := stored.List(ctx, places)
		if err != nil {
			return nil, nil, err
		}
		for _, found := range all {
			options = append(options, optionOf(found, sites))
			options[len(options)-1].shelf = number
		}
		absent = append(absent, s.absent(sites)...)
	}
	sortOptions(options)
	return options, absent, nil
}

func sortOptions(options []option) {
	slices.SortStableFunc(options, func(a, b option) int { return b.id.Compare(a.id) })
}

// latest is the newest checkpoint in storage.
type latest struct {
	Step  int64  `json:"step"`
	Shelf int    `json:"shelf"`
	Dir   string `json:"dir"`
}

func (l *lead) latest(ctx context.Context, _ nothing) (*latest, error) {
	options, _, err := l.list(ctx)
	for _, o := range options {
		if !o.found.Committed() || l.isDamaged(o.id) {
			continue
		}
		m, err := o.found.Manifest(ctx)
		if err == nil {
			err = o.found.CheckSizes(m)
		}
		if err == nil {
			return &latest{m.Step, o.shelf, o.found.Dir}, nil
		} else if !stored.IsDamage(err) {
			return nil, err
		}
	}
	return nil, err
}

// search offers saves one after another, until one has been read whole.
type search struct {
	lead       *lead
	remaining  []option
	exact      bool // the user named the one
	offered    option
	name       string
	damage     []string
	unfinished []stored.Found
}

// searchNewest looks at memory and storage, once the saves under way are as complete as they will be.
func (l *lead) searchNewest(ctx context.Context) (*search, error) {
	var inMemory []stored.ID
	err := l.Await(ctx, func() bool {
		inMemory = nil
		for _, p := range l.held {
			if !p.done && !p.whole {
				return false
			} else if p.whole {
				inMemory = append(inMemory, p.ID)
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	options, absent, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range inMemory {
		if !slices.ContainsFunc(options, func(o option) bool { return o.id == id }) {
			options = append(options, option{id: id})
		}
	}
	sortOptions(options)
	newest := slices.IndexFunc(options, func(o option) bool { return o.found.Committed() || slices.Contains(inMemory, o.id) })
	for _, k := range absent {
		if k.Newest != "" && (newest < 0 || k.Newest > options[newest].id.String()) {
			return nil, fmt.Errorf("the newest checkpoint of %s is on %s, which cannot be reached; bring that node back, or use another folder", l.desk.locations[0], k.Node)
		}
	}
	return &search{lead: l, remaining: options}, nil
}

// OutOfReach ends the error for a checkpoint that only a lost node has.
const OutOfReach = "which cannot be reached"

// searchAt looks for the one checkpoint at a path, once the saves under way have ended.
func (l *lead) searchAt(ctx context.Context, at storage.Location) (*search, error) {
	if _, err := l.awaitSaves(ctx, awaited{Attempt: l.desk.attempt.Number}); err != nil {
		return nil, err
	}
	at, id := stored.SplitManifest(at)
	s, err := l.desk.surveyToRead(ctx, at)
	if err != nil {
		return nil, err
	}
	sites, places, err := s.all(ctx)
	if err != nil {
		return nil, err
	}
	found, err := stored.Find(ctx, places, id)
	for _, k := range s.absent(sites) {
		if k.Newest != "" && (err != nil || id == nil && k.Newest > found.ID.String()) {
			return nil, fmt.Errorf("%s is on %s, %s", at, k.Node, OutOfReach)
		}
	}
	if err != nil {
		return nil, err
	}
	return &search{lead: l, remaining: []option{optionOf(found, sites)}, exact: true}, nil
}

// searchAtOrAsShipped falls back on a checkpoint that came with the job's code.
func (l *lead) searchAtOrAsShipped(ctx context.Context, at storage.Location) (*search, error) {
	s, err := l.searchAt(ctx, at)
	if shipped, is := l.desk.attempt.asShipped(at); is && errors.Is(err, stored.ErrNoCheckpoint) {
		if s, err := l.searchAt(ctx, shipped); !errors.Is(err, stored.ErrNoCheckpoint) {
			return s, err
		}
	}
	return s, err
}

// next returns nil if there has never been a checkpoint.
func (s *search) next(ctx context.Context) (*candidate, error) {
	s.lead.Change(func() { s.lead.unread = false })
	for len(s.remaining) > 0 {
		s.offered, s.remaining = s.remaining[0], s.remaining[1:]
		c, err := s.examine(ctx, s.offered)
		if stored.IsDamage(err) {
			s.reject(err.Error())
			continue
		}
		if c != nil && err == nil && !s.exact && s.offered.found.Committed() {
			s.lead.reportFound(s.offered, c.Manifest)
		}
		if c != nil || err != nil {
			return c, err
		}
	}
	for _, found := range s.unfinished {
		if never, err := found.NeverFinished(ctx); err != nil {
			return nil, err
		} else if !never {
			s.damage = append(s.damage, fmt.Sprintf("%s has lost its manifest", found.Location()))
		}
	}
	switch {
	case len(s.damage) == 0:
		return nil, s.lead.checkNotACheckpoint(ctx)
	case s.exact:
		return nil, protocol.Errorf(protocol.Corrupt, "the checkpoint is damaged: %s", s.damage[0])
	}
	return nil, protocol.Errorf(protocol.Corrupt, "every checkpoint in %s is damaged; to start afresh, move them away or use another folder: %s",
		s.lead.desk.locations[0], strings.Join(s.damage[:min(len(s.damage), 5)], "; "))
}

// checkNotACheckpoint catches a manager that was given one checkpoint for its folder, and would start afresh.
func (l *lead) checkNotACheckpoint(ctx context.Context) error {
	at := l.desk.locations[0]
	place, err := l.folder.place(site{Location: at})
	if err != nil {
		return err
	}
	here, err := stored.ListDir(ctx, []stored.Place{place}, "")
	if slices.ContainsFunc(here, stored.Found.Committed) {
		return fmt.Errorf("%s is one checkpoint, not a folder of them; give the manager its parent, or call load() on it", at)
	}
	return err
}

func (s *search) examine(ctx context.Context, o option) (c *candidate, err error) {
	l := s.lead
	c = &candidate{Sites: o.sites, Dir: o.found.Dir}
	l.Lock()
	if at := slices.IndexFunc(l.held, func(p *progress) bool { return p.ID == o.id && p.whole }); at >= 0 {
		c.Manifest, c.Holders = l.held[at].manifest, l.held[at].holders
		c.Name = fmt.Sprintf("the save of step %d in memory", c.Manifest.Step)
	}
	l.Unlock()
	if c.Manifest == nil && !o.found.Committed() {
		if len(o.found.Copies) > 0 {
			s.unfinished = append(s.unfinished, o.found)
			l.desk.notice("WARNING: passing over %s: it has no manifest, so its save never finished", o.found.Location())
		}
		return nil, nil
	}
	if c.Manifest == nil {
		c.Name = o.found.Location().String()
		if c.Manifest, err = o.found.Manifest(ctx); err == nil {
			err = o.found.CheckSizes(c.Manifest)
		}
		if err == nil {
			err = o.found.Reader(c.Manifest).CheckHeaders(ctx)
		}
	}
	s.name = c.Name
	return c, err
}

// reject passes over the save that was offered last.
func (s *search) reject(damage string) {
	l, id := s.lead, s.offered.id
	if s.damage = append(s.damage, damage); !s.exact {
		l.desk.notice("WARNING: passing over %s, which is damaged: %s", s.name, damage)
	}
	l.Change(func() {
		l.damaged[id] = true
		l.forget(func(p *progress) bool { return p.ID == id && p.done })
	})
	if s.offered.found.Committed() {
		l.desk.attempt.Reporter.Record(job.Checkpoint{ID: id.String(), State: job.CheckpointDamaged, Error: damage})
	}
}
