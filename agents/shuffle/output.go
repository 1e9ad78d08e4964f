//go:build linux

package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/records"
	"github.com/rankyard/rankyard/internal/scratch"
	"github.com/rankyard/rankyard/internal/storage"
)

// output is one rank's part in a folder of shards.
type output interface {
	create(name string) (*os.File, error)
	// store makes a file that has been written durable.
	store(name string, file *os.File) error
	// publish is called on all ranks, once all have stored their files.
	publish(ctx context.Context, first bool) error
	// discard removes what was written, unless keep has been called.
	discard()
	keep()
}

func openOutput(ctx context.Context, path string, node records.Node, token, spillDir string) (output, error) {
	at, err := storage.Parse(path)
	if err != nil {
		return nil, err
	}
	if !at.IsS3() {
		if !filepath.IsAbs(at.String()) {
			return nil, fmt.Errorf("the output is an absolute path or lies in S3, not %s", path)
		}
		return openFolder(at.String(), token)
	}
	store, err := at.Open(node.Environment)
	if err != nil {
		return nil, err
	}
	files, err := store.List(ctx, "", 1)
	if err == nil && len(files) > 0 {
		err = fmt.Errorf("%s is not empty", at)
	}
	return &bucket{ctx: ctx, files: store, spillDir: spillDir}, err
}

// folder is written under a hidden name beside its own, and then renamed.
type folder struct{ path, draft string }

func openFolder(path, token string) (output, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	entries, err := os.ReadDir(path)
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be the output's folder: %w", path, errors.Unwrap(err))
	}
	f := folder{path, filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial-"+token)}
	var own, parent syscall.Stat_t
	if syscall.Stat(path, &own) == nil && syscall.Stat(filepath.Dir(path), &parent) == nil && own.Dev != parent.Dev {
		return nil, fmt.Errorf("%s is a mount point, which cannot appear all at once; name a folder within it", path)
	}
	if err := os.MkdirAll(f.draft, 0o777); err != nil {
		return nil, fmt.Errorf("%s cannot be made: %w", path, errors.Unwrap(err))
	}
	return f, nil
}

func (f folder) create(name string) (*os.File, error) { return os.Create(filepath.Join(f.draft, name)) }
func (folder) store(_ string, file *os.File) error    { return file.Sync() }
func (f folder) discard()                             { _ = os.RemoveAll(f.draft) }
func (folder) keep()                                  {}

func (f folder) publish(context.Context, bool) error {
	err := syncFolder(f.draft)
	if err == nil {
		err = syscall.Rename(f.draft, f.path) // os.Rename would not replace an empty folder
	}
	if _, gone := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) && gone == nil {
		return nil // a rank that shares the disk was quicker
	} else if err != nil {
		return fmt.Errorf("moving the output to %s: %w", f.path, err)
	}
	return syncFolder(filepath.Dir(f.path))
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

// bucket gets each shard when that is whole. S3 cannot rename, so a last file says that all are there.
type bucket struct {
	ctx      context.Context
	files    storage.Store
	spillDir string
	written  []string
}

func (b *bucket) create(string) (*os.File, error) {
	file, err := scratch.File(b.spillDir)
	return file, sorter.SpillError(b.spillDir, err)
}

func (b *bucket) store(name string, file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	b.written = append(b.written, name)
	return b.files.Put(b.ctx, name, fileContent{file, size})
}

func (b *bucket) publish(ctx context.Context, first bool) error {
	if !first {
		return nil
	}
	b.written = append([]string{"_SUCCESS"}, b.written...) // the first to be discarded
	return b.files.Put(ctx, b.written[0], storage.Bytes(nil))
}

func (b *bucket) keep() { b.written = nil }

func (b *bucket) discard() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), 10*time.Second)
	defer cancel()
	for _, name := range b.written {
		_ = b.files.Delete(ctx, name) // without the last file, they are known to be incomplete
	}
}

type fileContent struct {
	file *os.File
	size int64
}

func (f fileContent) Size() int64 { return f.size }

func (f fileContent) Section(offset, length int64) io.Reader {
	return io.NewSectionReader(f.file, offset, length)
}
