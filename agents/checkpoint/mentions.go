//go:build linux

package checkpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/internal/stored"
)

// Mentions is which other saves the entries of some checkpoints name, as they do an index's version.
type Mentions struct {
	Folders int // that were looked at
	IDs     []string
}

// Mentions looks at the checkpoints, in memory and storage, of the folders that this node leads.
func (a *Attempt) Mentions(ctx context.Context) (all Mentions, err error) {
	for _, d := range a.allDesks() {
		if l := d.folder.leading(); l != nil && l.desk == d && !d.readOnly {
			ids, err := l.mentioned(ctx)
			if err != nil {
				return all, fmt.Errorf("looking at the checkpoints in %s: %w", d.locations[0], err)
			}
			all.Folders, all.IDs = all.Folders+1, append(all.IDs, ids...)
		}
	}
	slices.Sort(all.IDs)
	all.IDs = slices.Compact(all.IDs)
	return all, nil
}

// mentioned looks at memory first, so that a save on its way from there to storage is not missed.
func (l *lead) mentioned(ctx context.Context) (ids []string, err error) {
	l.Lock()
	held, known := slices.Clone(l.held), l.mentions
	l.Unlock()
	if err := l.Await(ctx, func() bool { return !slices.ContainsFunc(held, func(p *progress) bool { return !p.staged }) }); err != nil {
		return nil, err
	}
	for _, p := range held {
		if p.manifest != nil {
			ids = append(ids, p.manifest.Mentions()...)
		}
	}
	options, absent, err := l.list(ctx)
	if err != nil {
		return nil, err
	} else if len(absent) > 0 {
		return nil, fmt.Errorf("%s, which may have some, cannot be reached", absent[0].Node)
	}
	listed := map[stored.ID][]string{}
	for _, o := range options {
		mentions, isKnown := known[o.id]
		if !isKnown && o.found.Committed() {
			m, err := o.found.Manifest(ctx)
			if stored.IsDamage(err) { // or deleted just now
				continue
			} else if err != nil {
				return nil, err
			}
			mentions, isKnown = m.Mentions(), true
		}
		if isKnown {
			listed[o.id], ids = mentions, append(ids, mentions...)
		}
	}
	l.Change(func() { l.mentions = listed })
	return ids, nil
}
