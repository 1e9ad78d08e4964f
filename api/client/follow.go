package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
)

const (
	reconnectPause = 250 * time.Millisecond
	// The server writes at least every 3 s, so a stream that is silent for this long is dead.
	streamPatience = 10 * time.Second
)

// Stream is a source of server-sent events whose messages are each a T.
type Stream[T any] struct {
	// Open makes the request, passing lastID on as Last-Event-ID.
	Open func(ctx context.Context, lastID *int64) (*http.Response, error)
	// Message is called once for each message, in order, until it returns false.
	Message func(T) bool
	// Interrupted, if set, is called before each try to resume. An error from it ends Follow.
	Interrupted func(cause error) error
}

// Follow reads the stream to its end, and resumes it whenever the connection breaks.
func (s Stream[T]) Follow(ctx context.Context) error {
	var lastID *int64
	for {
		response, err := s.Open(ctx, lastID)
		if err == nil {
			err = s.read(response.Body, &lastID)
			_ = response.Body.Close()
		}
		if ctx.Err() != nil || !Temporary(err) {
			return errors.Join(ctx.Err(), err)
		}
		if s.Interrupted != nil {
			if err := s.Interrupted(err); err != nil {
				return err
			}
		}
		wake.Sleep(ctx, reconnectPause)
	}
}

// read acts on a message only at its closing blank line, so one that was cut off comes again.
func (s Stream[T]) read(body io.ReadCloser, lastID **int64) error {
	reader := bufio.NewReader(patientReader{body})
	for fields := map[string][]byte{}; ; {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("%w: the stream broke off: %w", ErrUnreachable, err)
		}
		if name, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(": ")); len(name) > 0 {
			fields[string(name)] = value
			continue
		}
		if string(fields["event"]) == "end" {
			return nil
		}
		if data := fields["data"]; data != nil {
			var message T
			if err := json.Unmarshal(data, &message); err != nil || !s.Message(message) {
				return err
			}
		}
		if id, err := strconv.ParseInt(string(fields["id"]), 10, 64); err == nil {
			*lastID = &id
		}
		clear(fields)
	}
}

type patientReader struct{ body io.ReadCloser }

func (r patientReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(streamPatience, func() { _ = r.body.Close() }).Stop()
	return r.body.Read(p)
}
