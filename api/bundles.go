package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/bundle"
	"github.com/rankyard/rankyard/internal/scratch"
)

func (s *server) GetBundle(ctx context.Context, request openapi.GetBundleRequestObject) (openapi.GetBundleResponseObject, error) {
	size, err := s.Store.BundleSize(ctx, request.Digest)
	return openapi.GetBundle200JSONResponse{Digest: request.Digest, Bytes: size}, missing(err, "digest", "bundle", request.Digest)
}

// PutBundle goes through a file, so that a slow upload holds neither memory nor a transaction.
func (s *server) PutBundle(ctx context.Context, request openapi.PutBundleRequestObject) (openapi.PutBundleResponseObject, error) {
	file, err := scratch.File("")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var size int64
	digest, err := bundle.Digest(file, func(w io.Writer) (err error) {
		size, err = io.Copy(w, request.Body)
		return err
	})
	if err != nil {
		return nil, err
	}
	if digest != request.Digest {
		return nil, invalid("digest", "the body's SHA-256 is "+digest)
	}
	err = s.Store.SaveBundle(ctx, digest, size, io.NewSectionReader(file, 0, size))
	return openapi.PutBundle200JSONResponse{Digest: digest, Bytes: size}, err
}

func (s *server) DownloadBundle(ctx context.Context, request openapi.DownloadBundleRequestObject) (openapi.DownloadBundleResponseObject, error) {
	if needs, err := s.Store.NeedsBundle(ctx, callerOf(ctx).Name, request.Digest); !needs {
		return nil, cmp.Or[error](err, forbidden("no job on %s has this code", callerOf(ctx).Name))
	}
	size, err := s.Store.BundleSize(ctx, request.Digest)
	return direct(func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		if s.Store.WriteBundle(ctx, request.Digest, w) != nil {
			panic(http.ErrAbortHandler) // too late for a problem document; the agent tries again
		}
		return nil
	}), missing(err, "digest", "bundle", request.Digest)
}
