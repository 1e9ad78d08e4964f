package records

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rankyard/rankyard/internal/storage"
)

// marker matches what Spark, Hadoop, Dask and file managers leave beside data.
var marker = regexp.MustCompile(`^(_SUCCESS.*|_DONE|_(common_)?metadata|_temporary|_(started|committed)_.*|_delta_log|_spark_metadata|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$)$`)

// companion matches what describes the data beside it. Names that data may have too, such as
// authors.txt and metadata.csv, are not among them.
var companion = regexp.MustCompile(`^(` +
	`((?i:read_?me|licen[cs]e)|(README|LICEN[CS]E)[-_][A-Za-z][\w-]*|COPYING|NOTICE|AUTHORS|CHANGELOG|CHANGES|CONTRIBUTING|CITATION|MANIFEST)(?i:\.(md|txt|rst|html|pdf|cff|bib))?|` +
	`(?i:(meta|metadata|manifest|schema|state|croissant|datapackage|dataset[-_](infos?|dict|metadata))\.(json|ya?ml|xml)|` +
	`((md5|sha\d+)sums?|checksums?)(\.txt)?|.*\.(md5|sha\d+|crc)))$`)

// dangling is the size of a link to nothing.
const dangling = -1

// search matches patterns, and lists each folder only once.
type search struct {
	node     Node
	listings map[storage.Location][]storage.Entry
	sizes    map[string]int64 // the current pattern's matches, by name
	hint     string           // what to say if it has none
}

func (s *search) matches(ctx context.Context, pattern string) ([]File, error) {
	whole, err := storage.Parse(pattern)
	if err != nil {
		return nil, err
	}
	s.sizes, s.hint = map[string]int64{}, ""
	if err := s.add(ctx, whole); err != nil {
		return nil, err
	}
	if len(s.sizes) == 0 && s.hint != "" {
		return []File{{Hint: s.hint}}, nil
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(s.sizes)) {
		files = append(files, File{Name: name, Bytes: s.sizes[name], Dangling: s.sizes[name] == dangling})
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
	if len(entries) == 0 {
		s.addDangling(at)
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
		case len(rest) == 0, entry.Size == dangling: // which may stand for a folder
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
	case err != nil:
		s.addDangling(at)
	}
	if err := s.addFolder(ctx, at); err != nil || s.hint != "" {
		return err
	}
	switch entries := s.listings[at]; {
	case slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.IsFolder && matchesPart("*", e.Name) }):
		s.hint = fmt.Sprintf("%s has only subfolders; to read the files in them, give %q", nameOf(at), nameOf(at.Join("**")))
	case slices.ContainsFunc(entries, func(e storage.Entry) bool { return companion.MatchString(e.Name) }):
		s.hint = fmt.Sprintf("the files in %s are named like notes or metadata; to read one, give its name", nameOf(at))
	}
	return nil
}

// addDangling adds the link, if it is one, for which nothing is found at a location.
func (s *search) addDangling(at storage.Location) {
	for parent, last := at.Split(); last != ""; parent, last = at.Split() {
		path := s.pathOf(at)
		if _, err := os.Lstat(path); err == nil {
			if _, err := os.Stat(path); err != nil {
				s.sizes[nameOf(at)] = dangling
			}
			return
		}
		at = parent
	}
}

// pathOf returns nothing for what is not on a disk.
func (s *search) pathOf(at storage.Location) string {
	place, err := s.node.resolve(at)
	if err != nil || place.IsS3() {
		return ""
	}
	path, _ := place.Path(s.node.Environment) // a look at the place has reported that
	return path
}

// danglingIn returns a folder's links to nothing, which its entries leave out.
func danglingIn(folder string) (links []storage.Entry) {
	listed, _ := os.ReadDir(folder) // listing its entries has reported that
	for _, entry := range listed {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if _, err := os.Stat(filepath.Join(folder, entry.Name())); err != nil {
			links = append(links, storage.Entry{Name: entry.Name(), Size: dangling, IsLink: true})
		}
	}
	return links
}

func (s *search) addFolder(ctx context.Context, at storage.Location) error {
	entries, err := s.list(ctx, at)
	for _, entry := range entries {
		if !entry.IsFolder && matchesPart("*", entry.Name) && !companion.MatchString(entry.Name) {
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
		entries = append(entries, danglingIn(s.pathOf(at))...)
		s.listings[at] = entries
	}
	return entries, err
}
