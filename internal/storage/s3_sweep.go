package storage

import (
	"context"
	"net/http"

	"github.com/minio/minio-go/v7"
)

func (s *s3) Sweep(ctx context.Context, depth int, chosen func(name string) bool) error {
	uploads, err := s.unfinished(ctx, s.prefix(""))
	// MinIO takes a prefix for a whole key, and so finds nothing. Without one it lists the bucket's
	// uploads, but only those begun since it started; older ones it expires by itself, after a day.
	if err == nil && len(uploads) == 0 && s.settings.host != "" && s.prefix("") != "" {
		if uploads, err = s.unfinished(ctx, ""); statusOf(err) == http.StatusForbidden {
			return nil // the keys are good for the prefix only
		}
	}
	if err != nil {
		return pathError("sweep", s.top, "", err)
	}
	for _, upload := range uploads {
		if name, ok := s.nameOf(upload.Key, "", depth); ok && chosen(name) {
			if err := s.abort(ctx, upload.Key, upload.UploadID); err != nil {
				return pathError("sweep", s.top, name, err)
			}
		}
	}
	return nil
}

func (s *s3) unfinished(ctx context.Context, prefix string) (uploads []minio.ObjectMultipartInfo, err error) {
	for key, id := "", ""; ; {
		var page minio.ListMultipartUploadsResult
		err := s.retry(ctx, func() (err error) {
			page, err = s.client.ListMultipartUploads(ctx, s.at.bucket, prefix, key, id, "", pageSize)
			return err
		})
		if err != nil {
			return nil, err
		}
		uploads = append(uploads, page.Uploads...)
		if !page.IsTruncated || page.NextKeyMarker == key && page.NextUploadIDMarker == id {
			return uploads, nil
		}
		key, id = page.NextKeyMarker, page.NextUploadIDMarker
	}
}

func (s *s3) abort(ctx context.Context, key, upload string) error {
	return s.retry(ctx, func() error {
		err := s.client.AbortMultipartUpload(ctx, s.at.bucket, key, upload)
		if answerOf(err).Code == minio.NoSuchUpload {
			return nil
		}
		return err
	})
}
