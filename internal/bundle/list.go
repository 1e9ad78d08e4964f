package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Listing is what a folder's bundle holds.
type Listing struct {
	LeftOut []string // top-level entries that are ignored, other than tools' own
	root    string
	entries []entry
}

type entry struct {
	path string // from the root, with slashes
	mode fs.FileMode
	size int64
}

// List walks a folder and applies its ignore files. It also leaves out the paths
// in skip, which are absolute.
func List(root string, skip ...string) (Listing, error) {
	rules, base, err := inheritedRules(root)
	if err != nil {
		return Listing{}, err
	}
	w := walker{Listing: Listing{root: root}, base: base, skip: skip}
	err = w.walk("", rules)
	return w.Listing, err
}

// Has reports whether a path, relative to the folder, is in the bundle.
func (l Listing) Has(relative string) bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.path == filepath.ToSlash(relative) })
}

type walker struct {
	Listing
	base string // the root's path from where the rules start
	skip []string
}

func (w *walker) walk(folder string, rules ignoreRules) error {
	rules, err := rules.with(filepath.Join(w.root, folder), path.Join(w.base, folder), ".gitignore", ignoreFile)
	if err != nil {
		return err
	}
	children, err := os.ReadDir(filepath.Join(w.root, folder))
	if err != nil {
		return err
	}
	for _, child := range children {
		relative := path.Join(folder, child.Name())
		switch {
		case w.belongsToTools(relative, child):
		case !rules.ignore(path.Join(w.base, relative), child.IsDir()):
			if err := w.add(relative, child, rules); err != nil {
				return err
			}
		case folder == "":
			w.LeftOut = append(w.LeftOut, relative)
		}
	}
	return nil
}

func (w *walker) add(relative string, child fs.DirEntry, rules ignoreRules) error {
	info, err := child.Info()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		w.entries = append(w.entries, entry{path: relative, mode: info.Mode()})
		return w.walk(relative, rules)
	case info.Mode().IsRegular():
		w.entries = append(w.entries, entry{path: relative, mode: info.Mode(), size: info.Size()})
	case info.Mode()&fs.ModeSymlink != 0:
		w.entries = append(w.entries, entry{path: relative, mode: info.Mode()})
	}
	return nil
}

// belongsToTools recognises what never works or matters in a copy: git's history,
// Python's caches, and virtual and conda environments.
func (w *walker) belongsToTools(relative string, child fs.DirEntry) bool {
	if child.Name() == ".git" || child.Name() == "__pycache__" {
		return true
	}
	absolute := filepath.Join(w.root, relative)
	return slices.Contains(w.skip, absolute) || child.IsDir() && (exists(absolute, "pyvenv.cfg") || exists(absolute, "conda-meta"))
}

func exists(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return err == nil
}
