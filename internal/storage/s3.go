package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

// s3 is a prefix in a bucket.
type s3 struct {
	client   *minio.Core
	settings s3Settings
	at       Location
	top      string // at's spelling
}

func openS3(at Location, variables map[string]string) (Store, error) {
	settings, err := readS3Settings(at, variables)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, transfer.Fault(err))
	}
	client, err := s3Client(settings)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, transfer.Fault(err))
	}
	return &s3{client: client, settings: settings, at: at, top: at.String()}, nil
}

func (s *s3) key(name string) string { return path.Join(s.at.path, name) }

func (s *s3) prefix(dir string) string { return strings.TrimPrefix(s.key(dir)+"/", "/") }

// nameOf returns a key's name if it is a file within depth of dir. Folder markers are not.
func (s *s3) nameOf(key, dir string, depth int) (string, bool) {
	below, ok := strings.CutPrefix(key, s.prefix(dir))
	return path.Join(dir, below), ok && isName(below) && strings.Count(below, "/") < depth
}

func (s *s3) Get(ctx context.Context, name string) (data []byte, err error) {
	err = onFile("read", s.top, name, func() error {
		data, _, err = s.get(ctx, name)
		return err
	})
	return data, err
}

func (s *s3) get(ctx context.Context, name string) (data []byte, header http.Header, err error) {
	err = s.retry(ctx, func() (err error) {
		var body io.ReadCloser
		if body, _, header, err = s.client.GetObject(ctx, s.at.bucket, s.key(name), minio.GetObjectOptions{}); err != nil {
			return err
		}
		defer body.Close()
		data, err = io.ReadAll(body)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return data, header, nil
}

func (s *s3) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return onFile("read", s.top, name, func() error {
		// An empty read asks for a byte, because the answer to HEAD cannot say that the bucket is missing.
		var options minio.GetObjectOptions
		if !isRange(offset, len(p)) || options.SetRange(offset, offset+int64(max(len(p), 1))-1) != nil {
			return errBadRange
		}
		err := s.retry(ctx, func() error {
			body, info, header, err := s.client.GetObject(ctx, s.at.bucket, s.key(name), options)
			if err != nil {
				return err
			}
			defer body.Close()
			if info.Size >= 0 && info.Size < int64(len(p)) {
				return final{io.ErrUnexpectedEOF}
			}
			if offset > 0 && len(p) > 0 && header.Get("Content-Range") == "" {
				return final{errors.New("the server cannot read a part of a file")}
			}
			_, err = io.ReadFull(body, p)
			return err
		})
		if len(p) == 0 && errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		return err
	})
}

func (s *s3) List(ctx context.Context, dir string, depth int) ([]File, error) {
	var files []File
	// One listing of everything below costs far fewer requests than one for each folder.
	options := minio.ListObjectsOptions{Prefix: s.prefix(dir), Recursive: depth > 1, MaxKeys: pageSize, FetchOwner: new(false)}
	err := onFolder("list", s.top, dir, func() error {
		return s.retry(ctx, func() error {
			files = nil
			for object := range s.client.ListObjectsIter(ctx, s.at.bucket, options) {
				if object.Err != nil {
					return object.Err
				}
				if name, ok := s.nameOf(object.Key, dir, depth); ok {
					files = append(files, File{Name: name, Size: object.Size})
				}
			}
			return ctx.Err() // which ends the iterator without a word
		})
	})
	if err != nil {
		return nil, err
	}
	sortByName(files)
	return files, nil
}

func (s *s3) Delete(ctx context.Context, name string) error {
	return onFile("delete", s.top, name, func() error {
		err := s.retry(ctx, func() error {
			return s.client.RemoveObject(ctx, s.at.bucket, s.key(name), minio.RemoveObjectOptions{})
		})
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
