package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// local is a folder on a disk.
type local struct{ top string }

func openLocal(top string) (Store, error) {
	top, err := filepath.Abs(top)
	if err != nil {
		return nil, err
	}
	return local{top}, nil
}

func (l local) path(name string) string { return filepath.Join(l.top, name) }

// isAbsent also covers a path through a file, which in S3 is just a name that nothing has.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func readError(err error) error {
	switch {
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR):
		return fs.ErrNotExist
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}

func (l local) Get(ctx context.Context, name string) (data []byte, err error) {
	err = onFile("read", l.top, name, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		data, err = os.ReadFile(l.path(name))
		return readError(err)
	})
	return data, err
}

func (l local) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return onFile("read", l.top, name, func() error {
		if !isRange(offset, len(p)) {
			return errBadRange
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		file, err := os.Open(l.path(name))
		if err != nil {
			return readError(err)
		}
		defer file.Close()
		_, err = file.ReadAt(p, offset)
		return readError(err)
	})
}

func (l local) List(ctx context.Context, dir string, depth int) ([]File, error) {
	var files []File
	err := onFolder("list", l.top, dir, func() error {
		return l.walk(ctx, dir, depth, func(file File) error {
			if !isTemporary(file.Name) {
				files = append(files, file)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	sortByName(files)
	return files, nil
}

func (l local) Sweep(ctx context.Context, depth int, chosen func(name string) bool) error {
	return pathError("sweep", l.top, "", l.walk(ctx, "", depth, func(file File) error {
		if target, ok := targetOf(file.Name); ok && chosen(target) {
			return l.remove(file.Name)
		}
		return nil
	}))
}

// walk visits regular files. It follows links, and passes over what vanishes meanwhile.
func (l local) walk(ctx context.Context, dir string, depth int, visit func(File) error) error {
	if err := ctx.Err(); err != nil || depth < 1 {
		return err
	}
	entries, err := os.ReadDir(l.path(dir))
	// The top of a disk has a lost+found that only root may read.
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) && path.Base(dir) == "lost+found" {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := os.Stat(l.path(name))
		switch {
		case isAbsent(err), errors.Is(err, syscall.ELOOP):
			continue
		case err != nil:
		case info.IsDir():
			err = l.walk(ctx, name, depth-1, visit)
		case info.Mode().IsRegular():
			err = visit(File{Name: name, Size: info.Size()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l local) Delete(ctx context.Context, name string) error {
	return onFile("delete", l.top, name, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return l.remove(name)
	})
}

func (l local) remove(name string) error {
	if err := syscall.Unlink(l.path(name)); err != nil && !isAbsent(err) {
		if info, statErr := os.Lstat(l.path(name)); statErr != nil || !info.IsDir() {
			return err
		}
	}
	l.prune(path.Dir(name))
	return nil
}

// prune removes empty folders upwards. Rmdir, unlike os.Remove, spares a link to a folder.
func (l local) prune(dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		if err := syscall.Rmdir(l.path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}
