package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

// abortTimeout bounds the clean-up of a failed upload. Sweep takes what it leaves.
const abortTimeout = 5 * time.Second

// creatorHeader tells one Create's file from another's with the same bytes.
const creatorHeader = "X-Amz-Meta-Rankyard-Creator"

func (s *s3) Put(ctx context.Context, name string, content Content) error {
	return onFile("write", s.top, name, func() error {
		parts, err := planParts(content.Size())
		if err != nil {
			return err
		}
		if len(parts) > 1 {
			return s.putParts(ctx, s.key(name), content, parts)
		}
		return s.retry(ctx, func() error { return s.putWhole(ctx, name, content, minio.PutObjectOptions{}) })
	})
}

func (s *s3) putWhole(ctx context.Context, name string, content Content, options minio.PutObjectOptions) error {
	return send(content, part{0, content.Size()}, func(body io.Reader) error {
		_, err := s.client.PutObject(ctx, s.at.bucket, s.key(name), body, content.Size(), "", "", options)
		return err
	})
}

// send lends a part to a request, and does not blame the server for content that cannot be read.
func send(content Content, p part, request func(body io.Reader) error) error {
	loan := transfer.Lend(content.Section(p.offset, p.length), p.length)
	err := request(loan)
	if failure := loan.Recall(); failure != nil {
		return final{failure}
	}
	return err
}

func (s *s3) putParts(ctx context.Context, key string, content Content, parts []part) error {
	var upload string
	err := s.retry(ctx, func() (err error) {
		upload, err = s.client.NewMultipartUpload(ctx, s.at.bucket, key, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return err
	}
	sent, err := s.sendParts(ctx, key, upload, content, parts)
	if err == nil {
		err = s.retry(ctx, func() error {
			_, err := s.client.CompleteMultipartUpload(ctx, s.at.bucket, key, upload, sent, minio.PutObjectOptions{})
			return err
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = s.abort(ctx, key, upload)
	}
	return err
}

func (s *s3) sendParts(ctx context.Context, key, upload string, content Content, parts []part) ([]minio.CompletePart, error) {
	sent := make([]minio.CompletePart, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i, p := range parts {
		group.Go(func() error {
			return s.retry(ctx, func() error {
				return send(content, p, func(body io.Reader) error {
					stored, err := s.client.PutObjectPart(ctx, s.at.bucket, key, upload, i+1, body, p.length, minio.PutObjectPartOptions{})
					sent[i] = minio.CompletePart{PartNumber: i + 1, ETag: stored.ETag}
					return err
				})
			})
		})
	}
	return sent, group.Wait()
}

// Create is exclusive only on a server that honours If-None-Match. One that ignores it overwrites,
// which a caller can find out by creating a name twice.
func (s *s3) Create(ctx context.Context, name string, data []byte) error {
	return onFile("create", s.top, name, func() error {
		creator, tries := rand.Text(), 0
		options := minio.PutObjectOptions{UserMetadata: map[string]string{creatorHeader: creator}}
		options.SetMatchETagExcept("*")
		err := s.retry(ctx, func() error {
			tries++
			return s.putWhole(ctx, name, Bytes(data), options)
		})
		if statusOf(err) == http.StatusNotImplemented {
			return s.lookThenPut(ctx, name, data)
		}
		if tries == 1 || !errors.Is(err, fs.ErrExist) {
			return err
		}
		// An earlier try may have succeeded, and only its answer been lost.
		found, header, err := s.get(ctx, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if theirs := header.Get(creatorHeader); err == nil && bytes.Equal(found, data) && (theirs == creator || theirs == "") {
			return nil
		}
		return fs.ErrExist
	})
}

// lookThenPut is the best that a server without conditional writes allows: a race can have two winners.
func (s *s3) lookThenPut(ctx context.Context, name string, data []byte) error {
	switch _, _, err := s.get(ctx, name); {
	case err == nil:
		return fs.ErrExist
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return s.retry(ctx, func() error { return s.putWhole(ctx, name, Bytes(data), minio.PutObjectOptions{}) })
}
