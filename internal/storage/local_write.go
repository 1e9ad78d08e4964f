package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"syscall"
)

var temporarySuffix = regexp.MustCompile(`^(?s)(.*[^/])\.[0-9a-f]{16}\.tmp$`)

func temporaryFor(name string) string { return fmt.Sprintf("%s.%016x.tmp", name, rand.Uint64()) }

func targetOf(temporary string) (name string, ok bool) {
	if match := temporarySuffix.FindStringSubmatch(temporary); match != nil {
		return match[1], true
	}
	return "", false
}

func isTemporary(name string) bool { return temporarySuffix.MatchString(name) }

func (l local) Put(ctx context.Context, name string, content Content) error {
	return onFile("write", l.top, name, func() error { return l.write(ctx, name, content, syscall.Rename) })
}

func (l local) Create(ctx context.Context, name string, data []byte) error {
	return onFile("create", l.top, name, func() error {
		return l.write(ctx, name, Bytes(data), func(temporary, target string) error {
			defer os.Remove(temporary)
			return publishNew(ctx, temporary, target, data)
		})
	})
}

// write fills and syncs a temporary file, which publish then gives its name.
func (l local) write(ctx context.Context, name string, content Content, publish func(temporary, target string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	temporary := temporaryFor(name)
	file, err := createWithFolders(l.path(temporary))
	if err == nil {
		err = fillAndClose(ctx, file, content)
	}
	if err == nil {
		err = publish(l.path(temporary), l.path(name))
	}
	if err != nil {
		_ = l.remove(temporary) // Sweep takes what this cannot
		return err
	}
	// Every folder up to the top, since a Put beside this one may have made it and not yet synced it.
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		if err := syncFolder(l.path(dir)); err != nil || dir == "." {
			return err
		}
	}
}

var link = syscall.Link // tests stand in for a file system without links

func publishNew(ctx context.Context, temporary, target string, data []byte) error {
	err := link(temporary, target)
	// NFS can report a link as failed when only its answer was lost.
	if err == nil || isSameFile(temporary, target) {
		return nil
	}
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EPERM) {
		return err
	}
	// Without links the name is still exclusive, but a reader may see the file before it is whole.
	file, err := createNew(target)
	if err != nil {
		return err
	}
	if err = fillAndClose(ctx, file, Bytes(data)); err != nil {
		_ = os.Remove(target)
	}
	return err
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Lstat(a)
	second, secondErr := os.Lstat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func createNew(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// createWithFolders tries again when a Delete takes a folder away before the file is in it.
// The bound is for a link to nowhere, which looks the same.
func createWithFolders(name string) (*os.File, error) {
	file, err := createNew(name)
	for try := 0; try < 1000 && errors.Is(err, fs.ErrNotExist); try++ {
		if err = makeFolders(filepath.Dir(name)); err == nil {
			file, err = createNew(name)
		}
	}
	return file, err
}

// makeFolders is os.MkdirAll, but durable.
func makeFolders(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeFolders(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncFolder(parent)
}

// syncFolder forgives a folder that has been deleted since, or that cannot be synced at all.
func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err == nil {
		err = folder.Sync()
		_ = folder.Close()
	}
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
