package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"
)

// Entry is a file or a folder.
type Entry struct {
	Name     string // without its folder
	Size     int64
	IsFolder bool
	IsLink   bool
}

// Path returns the absolute path of a location that is not in S3.
func (l Location) Path(env Environment) (string, error) {
	store, err := l.Open(env)
	if err != nil {
		return "", err
	}
	if disk, ok := store.(local); ok {
		return disk.top, nil
	}
	return "", errors.New(l.String() + " is not on a disk")
}

// Stat describes what is at the location, or returns fs.ErrNotExist, as it does for a folder in S3.
func (l Location) Stat(ctx context.Context, env Environment) (Entry, error) {
	store, err := l.Open(env)
	if err != nil {
		return Entry{}, err
	}
	_, name := l.Split()
	if bucket, ok := store.(*s3); ok {
		size, err := bucket.sizeOfTop(ctx)
		return Entry{Name: name, Size: size}, pathError("read", bucket.top, "", err)
	}
	top := store.(local).top
	info, err := os.Stat(top)
	switch {
	case err != nil:
		return Entry{}, pathError("read", top, "", readError(err))
	case !info.IsDir() && !info.Mode().IsRegular():
		return Entry{}, pathError("read", top, "", errors.New("it is a pipe or a device, not a file"))
	}
	return Entry{Name: name, Size: info.Size(), IsFolder: info.IsDir()}, nil
}

// Entries lists a folder's own files and folders. One that does not exist is empty.
func (l Location) Entries(ctx context.Context, env Environment) ([]Entry, error) {
	store, err := l.Open(env)
	if err != nil {
		return nil, err
	}
	if bucket, ok := store.(*s3); ok {
		entries, err := bucket.entries(ctx)
		return entries, pathError("list", bucket.top, "", err)
	}
	disk := store.(local)
	entries, err := disk.entries()
	return entries, pathError("list", disk.top, "", err)
}

func (l local) entries() ([]Entry, error) {
	listed, err := os.ReadDir(l.top)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) && filepath.Base(l.top) == "lost+found" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, entry := range listed {
		info, err := os.Stat(l.path(entry.Name()))
		switch {
		case isAbsent(err), errors.Is(err, syscall.ELOOP):
		case err != nil:
			return nil, err
		case info.IsDir(), info.Mode().IsRegular():
			entries = append(entries, Entry{Name: entry.Name(), Size: info.Size(), IsFolder: info.IsDir(), IsLink: entry.Type() == fs.ModeSymlink})
		}
	}
	return entries, nil
}

func (s *s3) sizeOfTop(ctx context.Context) (size int64, err error) {
	if s.at.path == "" {
		return 0, fs.ErrNotExist
	}
	err = s.retry(ctx, func() error {
		info, err := s.client.StatObject(ctx, s.at.bucket, s.at.path, minio.StatObjectOptions{})
		size = info.Size
		return err
	})
	return size, err
}

func (s *s3) entries(ctx context.Context) (entries []Entry, err error) {
	options := minio.ListObjectsOptions{Prefix: s.prefix(""), MaxKeys: pageSize, FetchOwner: new(false)}
	err = s.retry(ctx, func() error {
		entries = nil
		for object := range s.client.ListObjectsIter(ctx, s.at.bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			key, isFolder := strings.CutSuffix(object.Key, "/")
			if name, ok := s.nameOf(key, "", 1); ok {
				entries = append(entries, Entry{Name: name, Size: object.Size, IsFolder: isFolder})
			}
		}
		return ctx.Err()
	})
	return entries, err
}
