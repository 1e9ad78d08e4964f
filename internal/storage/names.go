package storage

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

var (
	errBadName  = fmt.Errorf("%w: a name must be a clean path below the store's top", fs.ErrInvalid)
	errBadRange = fmt.Errorf("%w: the offset is out of range", fs.ErrInvalid)
)

func isName(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.ContainsRune(name, 0)
}

func isRange(offset int64, length int) bool { return offset >= 0 && offset+int64(length) >= 0 }

// onFile runs an operation if the name is sound, and names the file in its error.
func onFile(op, top, name string, operation func() error) error {
	err := errBadName
	if isName(name) {
		err = operation()
	}
	return pathError(op, top, name, err)
}

// onFolder is onFile for a name that may be the top's.
func onFolder(op, top, dir string, operation func() error) error {
	if dir == "" {
		return pathError(op, top, dir, operation())
	}
	return onFile(op, top, dir, operation)
}

func pathError(op, top, name string, err error) error {
	if err == nil {
		return nil
	}
	if name != "" {
		top = strings.TrimSuffix(top, "/") + "/" + name
	}
	// The system's errors name the file too, and once is enough.
	if inner, ok := err.(*fs.PathError); ok && (inner.Path == top || isTemporary(inner.Path)) { //nolint:errorlint // a wrapper's words must stay
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: top, Err: err}
}

func sortByName(files []File) {
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
}
