package records

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rankyard/rankyard/internal/storage"
)

// marker matches what Spark, Hadoop, Dask and file managers leave beside data.
var marker = regexp.MustCompile(`^(_SUCCESS.*|_DONE|_(common_)?metadata|_temporary|_(started|committed)_.*|_delta_log|_spark_metadata|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$)$`)

// search matches patterns, and lists each folder only once.
type search struct {
	node     Node
	listings map[storage.Location][]storage.Entry
	sizes    map[string]int64 // the current pattern's matches, by name
}

func (s *search) matches(ctx context.Context, pattern string) ([]storage.File, error) {
	whole, err := storage.Parse(pattern)
	if err != nil {
		return nil, err
	}
	s.sizes = map[string]int64{}
	if err := s.add(ctx, whole); err != nil {
		return nil, err
	}
	var files []storage.File
	for _, name := range slices.Sorted(maps.Keys(s.sizes)) {
		files = append(files, storage.File{Name: name, Size: s.sizes[name]})
	}
	return files, nil
}

func (s *search) add(ctx context.Context, pattern storage.Location) error {
	top, parts := pattern, []string(nil)
	for parent, last := top.Split(); last != ""; parent, last = top.Split() {
		top, parts = parent, slices.Insert(parts, 0, last)
	}
	if slices.ContainsFunc(parts, isGlob) {
		// Where the pattern cannot even be looked up as a name, the walk finds out what is wrong.
		if s.addLiteral(ctx, pattern) == nil && len(s.sizes) > 0 {
			return nil
		}
	}
	return s.walk(ctx, top, parts)
}

func isGlob(part string) bool { return strings.ContainsAny(part, "*?[{") }

func (s *search) walk(ctx context.Context, at storage.Location, parts []string) error {
	for len(parts) > 0 && !isGlob(parts[0]) {
		at, parts = at.Join(parts[0]), parts[1:]
	}
	if len(parts) == 0 {
		return s.addLiteral(ctx, at)
	}
	entries, err := s.list(ctx, at)
	if err != nil {
		return err
	}
	part, rest := parts[0], parts[1:]
	if part == "**" {
		return s.walkAllLevels(ctx, at, entries, parts)
	}
	isLiteral := slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name == part })
	for _, entry := range entries {
		if isLiteral && entry.Name != part || !isLiteral && !matchesPart(part, entry.Name) {
			continue
		}
		switch below := at.Join(entry.Name); {
		case entry.IsFolder:
			err = s.walk(ctx, below, rest)
		case len(rest) == 0:
			s.sizes[nameOf(below)] = entry.Size
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walkAllLevels, like a shell's **, follows no link to a folder, as it may lead in a circle.
func (s *search) walkAllLevels(ctx context.Context, at storage.Location, entries []storage.Entry, parts []string) error {
	for _, entry := range entries {
		if entry.IsFolder && !entry.IsLink && matchesPart("*", entry.Name) {
			if err := s.walk(ctx, at.Join(entry.Name), parts); err != nil {
				return err
			}
		}
	}
	if len(parts) == 1 {
		return s.addFolder(ctx, at)
	}
	return s.walk(ctx, at, parts[1:])
}

// matchesPart passes over hidden files and markers, unless the pattern starts as they do.
func matchesPart(part, name string) bool {
	if name[0] != part[0] && (name[0] == '.' || marker.MatchString(name)) {
		return false
	}
	matched, err := doublestar.Match(part, name)
	return matched && err == nil
}

func (s *search) addLiteral(ctx context.Context, at storage.Location) error {
	place, err := s.node.resolve(at)
	if err != nil {
		return err
	}
	entry, err := place.Stat(ctx, s.node.Environment)
	switch {
	case err == nil && !entry.IsFolder:
		s.sizes[nameOf(at)] = entry.Size
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return s.addFolder(ctx, at)
}

func (s *search) addFolder(ctx context.Context, at storage.Location) error {
	entries, err := s.list(ctx, at)
	for _, entry := range entries {
		if !entry.IsFolder && matchesPart("*", entry.Name) {
			s.sizes[nameOf(at.Join(entry.Name))] = entry.Size
		}
	}
	return err
}

func (s *search) list(ctx context.Context, at storage.Location) ([]storage.Entry, error) {
	if entries, ok := s.listings[at]; ok {
		return entries, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("list %s: %w", nameOf(at), err)
	}
	place, err := s.node.resolve(at)
	if err != nil {
		return nil, err
	}
	entries, err := place.Entries(ctx, s.node.Environment)
	if err == nil {
		s.listings[at] = entries
	}
	return entries, err
}
