package storage

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

const (
	maxTries  = 5
	maxStalls = 2 // since each has taken long already
)

var firstPause = 200 * time.Millisecond // it doubles, so all add up to a few seconds

// final is an error that is not the server's, and is neither retried nor explained.
type final struct{ error }

// retry makes a request until it succeeds or is not worth repeating, and explains its last error.
func (s *s3) retry(ctx context.Context, request func() error) error {
	for try, stalls, pause := 1, 0, firstPause; ctx.Err() == nil; try, pause = try+1, 2*pause {
		err := request()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		if ours, ok := errors.AsType[final](err); ok {
			return ours.error
		}
		if errors.Is(err, errStalled) {
			stalls++
		}
		if try == maxTries || stalls == maxStalls || !isPassing(err) {
			return s.explain(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
	return ctx.Err()
}

func answerOf(err error) minio.ErrorResponse {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	return answer
}

func statusOf(err error) int { return answerOf(err).StatusCode }

func isPassing(err error) bool {
	answer := answerOf(err)
	switch answer.Code {
	case "":
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
	case "RequestTimeout", "IncompleteBody", "InternalError", "SlowDown": // with 400, or in the body of a 200
		return true
	}
	switch answer.StatusCode {
	// 409 is a conditional write that met another. The next try learns which has won.
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	}
	return answer.StatusCode >= http.StatusInternalServerError
}

func (s *s3) explain(err error) error {
	answer, server := answerOf(err), s.settings.server()
	switch {
	case answer.Code == "":
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		if s.settings.keys == (s3Keys{}) {
			server += " with the machine's role (AWS_ACCESS_KEY_ID is not set)"
		}
		return fmt.Errorf("cannot reach %s: %w", server, transfer.Fault(err))
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.StatusCode == http.StatusPreconditionFailed:
		return fs.ErrExist
	case answer.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return io.ErrUnexpectedEOF
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("no such bucket: %s has none named %q; create it first", server, s.at.bucket)
	}
	// A server may quote the request that it refuses.
	answer.Message = s.settings.keys.hideIn(strings.TrimSpace(answer.Error()))
	switch {
	case answer.Region != "" && s.settings.region != "" && answer.Region != s.settings.region && answer.StatusCode <= http.StatusBadRequest:
		return fmt.Errorf("the bucket is in another region; set AWS_REGION=%s (%s: %w)", answer.Region, answer.Code, answer)
	case answer.StatusCode == http.StatusForbidden, answer.Code == "ExpiredToken", answer.Code == "InvalidToken":
		return fmt.Errorf("%s refused the keys from %s (%s: %w)", server, cmp.Or(s.settings.keys.source, "the machine's role"), answer.Code, answer)
	}
	return fmt.Errorf("%s answered %s: %w", server, answer.Code, answer)
}
