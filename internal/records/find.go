package records

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/internal/storage"
)

// filesAtOnce hides the round trips to S3.
const filesAtOnce = 16

// Find returns this node's matches, by pattern and then by name. A file that several patterns or
// links lead to is listed for each, under one name. A pattern without a match and a link to nothing
// are no errors here, as another node may have the files.
func (n Node) Find(ctx context.Context, patterns []string, o Options) ([]File, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	var files, missing []File
	var places []string           // by file
	originals := map[string]int{} // by place: the mention whose name it goes by
	search := &search{node: n, listings: map[storage.Location][]storage.Entry{}}
	for i, pattern := range patterns {
		matches, err := search.matches(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if match.Pattern = i; match.Dangling || match.Hint != "" {
				missing = append(missing, match)
				continue
			}
			place, err := n.identify(match.Name)
			if err != nil {
				return nil, err
			}
			// Of a link and its target, only one may have a name that tells the format.
			if first, ok := originals[place]; !ok || formatOf(files[first].Name) == "" && formatOf(match.Name) != "" {
				originals[place] = len(files)
			}
			files, places = append(files, match), append(places, place)
		}
	}

	// All are looked at, so that the error is the first file's whatever the timing.
	failures := make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i := range files {
		if originals[places[i]] == i {
			group.Go(func() error {
				failures[i] = n.inspect(ctx, &files[i], o)
				return failures[i]
			})
		}
	}
	if group.Wait() != nil {
		return nil, failures[slices.IndexFunc(failures, func(err error) bool { return err != nil })]
	}
	for i, match := range files {
		files[i] = files[originals[places[i]]]
		if files[i].Pattern = match.Pattern; files[i].Name != match.Name {
			files[i].Alias = match.Name
		}
	}
	return append(files, missing...), nil
}

// identify returns what is the same for all of a file's names.
func (n Node) identify(name string) (string, error) {
	at, err := n.locate(name)
	if err != nil || at.IsS3() {
		return at.String(), err
	}
	path, err := at.Path(n.Environment)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// locate turns a file's name into its place on this node.
func (n Node) locate(name string) (storage.Location, error) {
	at, err := storage.Parse(name)
	if err != nil {
		return at, err
	}
	return n.resolve(at)
}

func (n Node) resolve(at storage.Location) (storage.Location, error) {
	if !at.IsRelative() {
		return at, nil
	}
	base, relative := n.Workdir, strings.TrimPrefix(at.String(), "local:")
	if first, rest, _ := strings.Cut(relative, "/"); first == "~" {
		if base, relative = n.Environment.Variables["HOME"], rest; base == "" {
			return at, fmt.Errorf("%s: HOME is not set, so ~ means nothing; give an absolute path", nameOf(at))
		}
	}
	if base == "" {
		return at, nil
	}
	top, err := storage.Parse("local:" + base)
	return top.Join(relative), err
}

// nameOf spells a location as a user would.
func nameOf(at storage.Location) string {
	short := strings.TrimPrefix(at.String(), "local:")
	if again, err := storage.Parse(short); err != nil || again != at {
		return at.String()
	}
	return short
}
