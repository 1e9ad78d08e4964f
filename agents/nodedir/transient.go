//go:build linux

package nodedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ShareStorage is for a node that does not last. Its storage lies beside its folder, where the nodes after it find it.
func (n Node) ShareStorage() error {
	name := filepath.Base(n.Storage())
	if err := os.MkdirAll(filepath.Join(filepath.Dir(string(n)), name), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("..", name), n.Storage()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Vacate removes all of such a node but the jobs' folders, and the storage that it has shared.
func (n Node) Vacate() (err error) {
	for _, path := range append(n.Parts(), filepath.Join(string(n), "credential.json"), filepath.Join(string(n), "lock")) {
		if path == n.JobFolders() || path == n.Storage() {
			_ = os.Remove(path) // if it is empty, or a link
		} else {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	_ = os.Remove(string(n)) // if it is empty
	return err
}
