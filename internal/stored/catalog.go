package stored

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/storage"
)

const manifestSuffix = "manifest.json"

var (
	fileName = regexp.MustCompile(`^(` + idPattern + `)\.(manifest\.json|(?:common|rank)-\d+\.safetensors)$`)
	// Where a job puts checkpoints. One that a user has copied elsewhere in the folder is left alone.
	usualDir = regexp.MustCompile(`^(\d+|snapshot/[01])$`)
)

func parseName(name string) (id ID, isManifest, ours bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return id, false, false
	}
	id, _ = ParseID(match[1]) // it has the pattern
	return id, match[len(match)-1] == manifestSuffix, true
}

// IDOf returns the save that a file belongs to, if it is named as only Rankyard names them.
func IDOf(name string) (ID, bool) {
	id, _, ours := parseName(path.Base(name))
	return id, ours
}

// Found is what a listing shows of one save.
type Found struct {
	ID     ID
	Dir    string // within each place; "" for its top
	Copies []Listed
}

// Listed is the files of a save that one place has.
type Listed struct {
	Place Place
	Sizes map[string]int64 // by name, within Dir
}

// Committed reports whether it has a manifest.
func (f Found) Committed() bool {
	return slices.ContainsFunc(f.Copies, func(c Listed) bool {
		_, has := c.Sizes[f.ID.ManifestName()]
		return has
	})
}

// Location returns its folder.
func (f Found) Location() storage.Location { return f.Copies[0].Place.Location.Join(f.Dir) }

// List returns the saves in places that are copies of one folder, newest first.
func List(ctx context.Context, places []Place) ([]Found, error) {
	return list(ctx, places, "", 3, usualDir.MatchString)
}

// ListDir is List for the saves in one of the folder's folders.
func ListDir(ctx context.Context, places []Place, dir string) ([]Found, error) {
	return list(ctx, places, dir, 1, func(string) bool { return true })
}

func list(ctx context.Context, places []Place, top string, depth int, wanted func(dir string) bool) ([]Found, error) {
	type key struct {
		id  ID
		dir string
	}
	var all []Found
	index := map[key]int{}
	for _, place := range places {
		files, err := place.Store.List(ctx, top, depth)
		if err != nil {
			return nil, err
		}
		sizesOf := map[key]map[string]int64{}
		for _, file := range files {
			dir, name := path.Split(file.Name)
			id, _, ours := parseName(name)
			k := key{id, strings.TrimSuffix(dir, "/")}
			if !ours || !wanted(k.dir) {
				continue
			}
			if _, known := index[k]; !known {
				index[k], all = len(all), append(all, Found{ID: id, Dir: k.dir})
			}
			if sizesOf[k] == nil {
				sizesOf[k] = map[string]int64{}
				all[index[k]].Copies = append(all[index[k]].Copies, Listed{place, sizesOf[k]})
			}
			sizesOf[k][name] = file.Size
		}
	}
	SortNewestFirst(all)
	return all, nil
}

// SortNewestFirst orders saves by their ids, which is not always by their steps: a job may have gone back.
func SortNewestFirst(all []Found) {
	slices.SortStableFunc(all, func(a, b Found) int { return b.ID.Compare(a.ID) })
}

// SplitManifest returns the folder and the id that a path names, if it is a manifest's.
func SplitManifest(at storage.Location) (storage.Location, *ID) {
	parent, name := at.Split()
	if id, isManifest, _ := parseName(name); isManifest {
		return parent, &id
	}
	return at, nil
}

// ErrNoCheckpoint is wrapped by the error of a Find that finds nothing at all.
var ErrNoCheckpoint = errors.New("there is no checkpoint")

// Find returns the checkpoint that a user means by a path: the one with the id if that is
// given, or else the newest in or below the places.
func Find(ctx context.Context, places []Place, id *ID) (Found, error) {
	all, err := ListDir(ctx, places, "")
	if err == nil && id == nil {
		var below []Found
		below, err = List(ctx, places)
		all = append(all, below...)
		SortNewestFirst(all)
	}
	if err != nil {
		return Found{}, err
	}
	all = slices.DeleteFunc(all, func(f Found) bool { return id != nil && f.ID != *id })
	if at := slices.IndexFunc(all, Found.Committed); at >= 0 {
		return all[at], nil
	}
	if len(all) > 0 {
		return Found{}, damagef("%s has no manifest, so its save never finished", all[0].Location())
	}
	if id != nil {
		return Found{}, fmt.Errorf("%w %s at %s", ErrNoCheckpoint, id, places[0].Location)
	}
	return Found{}, fmt.Errorf("%w at %s", ErrNoCheckpoint, places[0].Location)
}

// Manifest reads the first good copy of its manifest.
func (f Found) Manifest(ctx context.Context) (*Manifest, error) {
	var damage, trouble error
	name := path.Join(f.Dir, f.ID.ManifestName())
	for _, c := range f.Copies {
		data, err := c.Place.Store.Get(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			trouble = err
			continue
		}
		m, err := Decode(data)
		switch {
		case err == nil && m.ID == f.ID:
			return m, nil
		case err == nil:
			damage = damagef("%s is the manifest of %s", c.Place.Describe(name), m.ID)
		case IsDamage(err):
			damage = fmt.Errorf("%s: %w", c.Place.Describe(name), err)
		default:
			trouble = fmt.Errorf("%s: %w", c.Place.Describe(name), err)
		}
	}
	return nil, cmp.Or(trouble, damage, damagef("%s is missing", f.Copies[0].Place.Describe(name)))
}

// Reader returns a reader of its copies.
func (f Found) Reader(m *Manifest) Reader {
	var sources []Source
	for _, c := range f.Copies {
		sources = append(sources, Copy{m, c.Place, f.Dir})
	}
	return Reader{Manifest: m, Sources: func(*Piece) []Source { return sources }}
}

// CheckSizes makes sure that each of the manifest's files is in some place, at its size.
func (f Found) CheckSizes(m *Manifest) error {
	for _, file := range m.Files {
		problem := damagef("%s is missing", f.Copies[0].Place.Describe(path.Join(f.Dir, file.Name)))
		for _, c := range f.Copies {
			if size, has := c.Sizes[file.Name]; has && size == file.Bytes {
				problem = nil
				break
			} else if has {
				problem = damagef("%s has %d bytes, not %d", c.Place.Describe(path.Join(f.Dir, file.Name)), size, file.Bytes)
			}
		}
		if problem != nil {
			return problem
		}
	}
	return nil
}

// Remove deletes its files, the manifests first, so that what is left is never taken for a checkpoint.
func (f Found) Remove(ctx context.Context) error {
	for _, manifests := range []bool{true, false} {
		for _, c := range f.Copies {
			for name := range c.Sizes {
				if (name == f.ID.ManifestName()) != manifests {
					continue
				}
				if err := c.Place.Store.Delete(ctx, path.Join(f.Dir, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
