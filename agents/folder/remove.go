//go:build linux

package folder

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/rankyard/rankyard/agents/wire"
)

// remove first moves the folder aside, so that a job which is resumed meanwhile gets a fresh one and not half of this.
func (s Service) remove(w http.ResponseWriter, _ *http.Request, subject wire.Folder) *wire.Fault {
	if subject.Origin == "" {
		return wire.Faultf(wire.FaultInvalid, "only a job's own folder can be deleted")
	}
	path := s.Node.JobFolder(subject.Origin)
	aside := filepath.Join(filepath.Dir(path), ".deleting-"+subject.Origin)
	err := removeAll(aside) // what an earlier try has left
	if err == nil && !s.WhileUnused(subject.Origin, func() { err = os.Rename(path, aside) }) {
		return wire.Faultf(wire.FaultConflict, "a job is running in the folder")
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = removeAll(aside)
	}
	if err != nil {
		return wire.Faultf(wire.FaultConflict, "%v", err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// removeAll follows no link, and also removes the read-only folders that some package managers make.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // or else the second try says what is in the way
		}
		return nil
	})
	return os.RemoveAll(path)
}
