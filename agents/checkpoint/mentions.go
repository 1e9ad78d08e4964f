//go:build linux

package checkpoint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rankyard/rankyard/internal/stored"
)

// Mentions is which other saves the entries of some checkpoints name, as they do an index's version.
type Mentions struct {
	IDs []string
	// Since is the attempt from which on this runner has led the role's folders. Of earlier ones it may not know.
	Since int
}

// Mentions looks at the checkpoints, in memory and storage, of the folders that this runner has led in any attempt.
func (a *Attempt) Mentions(ctx context.Context, role string) (all Mentions, err error) {
	v := a.vault
	v.mu.Lock()
	folders := slices.Collect(maps.Values(v.folders))
	for all.Since = a.Number; slices.Contains(v.firstOf[all.Since-1], role); {
		all.Since--
	}
	v.mu.Unlock()
	for _, f := range folders {
		if l := f.leading(); l != nil && !l.desk.readOnly && l.desk.attempt.parent == nil {
			ids, err := l.mentioned(ctx)
			if err != nil {
				return all, fmt.Errorf("looking at the checkpoints in %s: %w", l.desk.locations[0], err)
			}
			all.IDs = append(all.IDs, ids...)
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
