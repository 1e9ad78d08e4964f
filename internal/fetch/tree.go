package fetch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/rankyard/rankyard/api/client"
)

// tree is the folder that is copied into. Its os.Root keeps every write inside.
type tree struct {
	*os.Root
	made []madeFolder // those that were there already keep their modes
}

type madeFolder struct {
	name string
	like client.File
}

func openTree(folder string, like client.File) (*tree, error) {
	t := &tree{}
	err := os.Mkdir(folder, 0o700)
	if err == nil {
		t.made = append(t.made, madeFolder{".", like})
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	t.Root, err = os.OpenRoot(folder)
	return t, err
}

// writeLoneFile writes through a link that the user has named, and into a device or a pipe, as cp does.
func writeLoneFile(target string, like client.File, fill func(io.Writer) error) error {
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(target, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(fill(device), device.Close())
	}
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	root, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer root.Close()
	return (&tree{Root: root}).writeFile(filepath.Base(target), like, fill)
}

func (t *tree) makeFolder(name string, like client.File) error {
	if info, err := t.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	t.made = append(t.made, madeFolder{name, like})
	return t.explain(name, t.Mkdir(name, 0o700))
}

// finishFolders is for the end, since filling a folder changes its time, and its mode may forbid that.
func (t *tree) finishFolders() error {
	for _, folder := range slices.Backward(t.made) {
		if err := t.imitate(folder.name, folder.like); err != nil {
			return t.explain(folder.name, err)
		}
	}
	return nil
}

func (t *tree) imitate(name string, like client.File) error {
	return cmp.Or(t.Chtimes(name, time.Time{}, like.ModifiedAt), t.Chmod(name, fs.FileMode(like.Mode).Perm()))
}

func (t *tree) writeFile(name string, like client.File, fill func(io.Writer) error) error {
	return t.replace(name, func(draft string) error {
		file, err := t.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		err = fill(file)
		if _, absent := t.Lstat(name); err == nil && absent == nil {
			err = file.Sync() // or a power cut could cost both the old file and the new
		}
		return cmp.Or(err, file.Close(), t.imitate(draft, like))
	})
}

func (t *tree) link(name, target string) error {
	return t.replace(name, func(draft string) error { return t.Symlink(path.Clean(target), draft) })
}

// replace gives a name only to what is whole.
func (t *tree) replace(name string, create func(draft string) error) error {
	draft := path.Join(path.Dir(name), ".rankyard-"+rand.Text())
	err := create(draft)
	if err == nil {
		err = t.Rename(draft, name)
	}
	if err != nil {
		_ = t.Remove(draft)
	}
	return t.explain(name, err)
}

// explain names the file that the user knows of, not its draft.
func (t *tree) explain(name string, err error) error {
	switch err.(type) { //nolint:errorlint // only the disk's own errors, which nothing has wrapped
	case *fs.PathError, *os.LinkError:
		return fmt.Errorf("cannot write %s: %w", filepath.Join(t.Name(), name), errors.Unwrap(err))
	default:
		return err
	}
}
