package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rankyard/rankyard/store"
)

// refusal is why a try has failed. It holds no part of the URL, nor of an answer, which might repeat that.
type refusal struct {
	reason     string
	final      bool          // the receiver is gone for good
	retryAfter time.Duration // if the receiver has asked for a pause
}

// post returns nil if the receiver has taken the message.
func (s *Sender) post(ctx context.Context, d store.Delivery) *refusal {
	id, now := fmt.Sprintf("msg_%s_%d", d.JobID, d.EventID), time.Now()
	signature, err := s.signer.Sign(id, now, d.Body)
	if err != nil {
		return &refusal{reason: "the message cannot be signed"}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.settings.URL, bytes.NewReader(d.Body))
	if err != nil {
		return &refusal{reason: "the URL cannot be used"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Rankyard")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := s.client.Do(request)
	if err != nil {
		return &refusal{reason: withoutAddress(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // only so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{
		reason: fmt.Sprintf("the receiver answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)),
		final:  response.StatusCode == http.StatusGone, retryAfter: parseRetryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
}

func withoutAddress(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the receiver's name cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's certificate is not trusted"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "the receiver did not answer in time"
	}
	return "the connection broke, or the answer was not HTTP"
}

// parseRetryAfter returns at most an hour, and 0 for what it cannot read.
func parseRetryAfter(header string, now time.Time) time.Duration {
	pause, _ := time.ParseDuration(header + "s")
	if at, err := http.ParseTime(header); err == nil {
		pause = at.Sub(now)
	}
	return min(max(pause, 0), time.Hour)
}
