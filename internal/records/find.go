package records

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/internal/storage"
)

// filesAtOnce hides the round trips to S3.
const filesAtOnce = 16

// Find returns this node's matches, by pattern and then by name. A file that several patterns
// match is listed for each, under one name. A pattern without a match is no error here.
func (n Node) Find(ctx context.Context, patterns []string, o Options) ([]File, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	var files []File
	var originals []int // by file: its first mention
	seen := map[storage.Location]int{}
	search := &search{node: n, listings: map[storage.Location][]storage.Entry{}}
	for i, pattern := range patterns {
		matches, err := search.matches(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			at, err := n.locate(match.Name)
			if err != nil {
				return nil, err
			}
			if _, ok := seen[at]; !ok {
				seen[at] = len(files)
			}
			files, originals = append(files, File{Name: match.Name, Pattern: i, Bytes: match.Size}), append(originals, seen[at])
		}
	}

	// All are looked at, so that the error is the first file's whatever the timing.
	failures := make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i := range files {
		if originals[i] == i {
			group.Go(func() error {
				failures[i] = n.inspect(ctx, &files[i], o)
				return failures[i]
			})
		}
	}
	if group.Wait() != nil {
		return nil, failures[slices.IndexFunc(failures, func(err error) bool { return err != nil })]
	}
	for i, original := range originals {
		pattern := files[i].Pattern
		files[i] = files[original]
		files[i].Pattern = pattern
	}
	return files, nil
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
