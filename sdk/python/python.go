// Package python holds the Python SDK, so that nodes need no install and its
// version is always its runner's.
package python

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// By patterns, since embedding the folder would leave out the files that start with _.
//
//go:embed rankyard/*.py rankyard/py.typed sitecustomize.py
var files embed.FS

// Install unpacks the SDK below a folder, unless it is there, and returns the entry for PYTHONPATH.
func Install(parent string) (string, error) {
	hash := sha256.New()
	names, _ := fs.Glob(files, "rankyard/*")
	for _, name := range append(names, "sitecustomize.py") {
		content, _ := files.ReadFile(name)
		fmt.Fprintf(hash, "%s %d %s", name, len(content), content)
	}
	folder := filepath.Join(parent, fmt.Sprintf("%x", hash.Sum(nil)[:8]))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(parent, ".unpacking-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, files); err != nil {
		return "", err
	}
	if err := os.Rename(draft, folder); err != nil && !os.IsExist(err) { // another runner may have been quicker
		return "", err
	}
	return folder, nil
}
