// Package filetool verifies, exports, imports and removes checkpoints, with no job and no server.
package filetool

import (
	"context"
	"slices"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
)

// randomEntry holds the ranks' random state.
const randomEntry = "__random__"

// Path is what a user has pointed at: copies of one folder, and perhaps one checkpoint in it.
type Path struct {
	Places []stored.Place
	ID     *stored.ID
}

// Open takes a checkpoint's folder, its manifest, or a job's folder.
func Open(at storage.Location, env storage.Environment) (Path, error) {
	folder, id := stored.SplitManifest(at)
	store, err := folder.Open(env)
	return Path{Places: []stored.Place{{Store: store, Location: folder}}, ID: id}, err
}

// saves returns all that the path takes in, finished or not.
func (p Path) saves(ctx context.Context) ([]stored.Found, error) {
	here, err := stored.ListDir(ctx, p.Places, "")
	if err != nil {
		return nil, err
	}
	if p.ID != nil {
		return slices.DeleteFunc(here, func(f stored.Found) bool { return f.ID != *p.ID }), nil
	}
	below, err := stored.List(ctx, p.Places)
	return append(here, below...), err
}

// Watcher is told how a tool is getting on.
type Watcher interface {
	Notify(notice string)
	// Begin starts work on so many bytes. Several goroutines may advance it at once.
	Begin(bytes int64) (advance func(bytes int), end func())
}

// Remove deletes one save's files from a folder, if they are still there.
func Remove(ctx context.Context, folder storage.Location, env storage.Environment, id stored.ID) error {
	// From above, because a store removes the folders that it empties, but not its own top.
	parent, dir := folder.Split()
	store, err := parent.Open(env)
	if err != nil {
		return err
	}
	all, err := stored.ListDir(ctx, []stored.Place{{Store: store, Location: parent}}, dir)
	if at := slices.IndexFunc(all, func(f stored.Found) bool { return f.ID == id }); at >= 0 {
		return all[at].Remove(ctx)
	}
	return err
}
