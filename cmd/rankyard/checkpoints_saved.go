package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/fetch"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/words"
)

// openCheckpoint opens what a reference names in the registry.
func (a *app) openCheckpoint(ctx context.Context, c cluster, reference string) (none filetool.Path, _ error) {
	checkpoint, err := c.findCheckpoint(ctx, reference)
	if err != nil {
		return none, err
	}
	if checkpoint.Path == "" {
		return none, fmt.Errorf("%s is only in memory; see: rankyard checkpoints list %s", reference, checkpoint.Job)
	}
	return a.openSaved(ctx, c, saved{reference, checkpoint.Path, checkpoint.ID, checkpoint.Nodes})
}

// saved is where the registry has the files of a checkpoint or of an index's version.
type saved struct {
	name, path, id string
	nodes          []string
}

// openSaved reads the files directly if this machine has them, and otherwise through the server.
func (a *app) openSaved(ctx context.Context, c cluster, s saved) (none filetool.Path, _ error) {
	folder, err := storage.Parse(s.path)
	if err != nil {
		return none, err
	}
	id, err := stored.ParseID(s.id)
	if err != nil {
		return none, err
	}
	manifest := folder.Join(id.ManifestName())
	if c.Local && isOnNodes(folder) && len(s.nodes) > 0 {
		return c.openOnLocalNodes(manifest, s.nodes)
	}
	at, err := openPath(manifest.String())
	if c.Local || len(s.nodes) == 0 {
		return at, err
	}
	if err == nil {
		if _, err := stored.Find(ctx, at.Places, at.ID); err == nil || stored.IsDamage(err) {
			return at, nil
		}
	}
	places, err := a.openThroughServer(ctx, c, s, folder)
	return filetool.Path{Places: places, ID: &id}, err
}

func (a *app) openThroughServer(ctx context.Context, c cluster, s saved, folder storage.Location) (places []stored.Place, _ error) {
	for _, node := range s.nodes {
		store, err := fetch.OpenCopy(ctx, c.Client, s.id, node)
		switch status := client.StatusOf(err); {
		case err == nil:
			places = append(places, stored.Place{Store: store, Location: folder, Node: node})
		case status >= http.StatusNotFound:
			a.Notify("leaving out a copy: " + err.Error())
		default:
			return nil, err
		}
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("no copy of %s can be read; it lies on the disks of %s", s.name, words.List(s.nodes))
	}
	return places, nil
}

func (c cluster) openOnLocalNodes(manifest storage.Location, nodes []string) (all filetool.Path, _ error) {
	for _, node := range nodes {
		one, err := filetool.Open(manifest, storage.Environment{NodeStorage: filepath.Join(c.home, "local", node, "storage")})
		if err != nil {
			return all, err
		}
		one.Places[0].Node = node
		all.Places, all.ID = append(all.Places, one.Places...), one.ID
	}
	return all, nil
}

// isCheckpointID lets a file of that name win, as for JOB@STEP.
func isCheckpointID(text string) bool {
	_, malformed := stored.ParseID(text)
	_, missing := os.Lstat(text)
	return malformed == nil && missing != nil
}
