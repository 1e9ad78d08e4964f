//go:build linux

package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// makeLinks replaces nothing but a link in the job's own copy of its folder.
func (a *attempt) makeLinks() error {
	for name, target := range a.Spec.Links {
		path, target := filepath.Join(a.folder, name), absolute(target, a.folder)
		if old, err := os.Readlink(path); err == nil && old != target && a.Spec.Workdir == "" {
			_ = os.Remove(path) // if it stays, the rest says so
		}
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
		if errors.Is(err, fs.ErrExist) && !leadsTo(path, target) {
			return fmt.Errorf("the link %s cannot be made, since %s exists and is not %s", name, path, target)
		} else if err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("making the link %s: %w", name, err)
		}
	}
	return nil
}

func leadsTo(path, target string) bool {
	written, _ := os.Readlink(path)
	found, _ := os.Stat(path)
	wanted, _ := os.Stat(target)
	return written == target || os.SameFile(found, wanted)
}

// checkLinks removes a link that leads nowhere, so that it is not in the way of a corrected one.
func (a *attempt) checkLinks() error {
	for _, name := range slices.Sorted(maps.Keys(a.Spec.Links)) {
		target := absolute(a.Spec.Links[name], a.folder)
		if _, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(a.folder, name))
			return fmt.Errorf("the link %s points at %s, which does not exist on this node", name, target)
		} else if err != nil {
			return fmt.Errorf("the link %s: %w", name, err)
		}
	}
	return nil
}
