package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/rankyard/rankyard/store"
)

// How often an idle stream looks for a change whose notice was lost, and shows proxies that it lives.
const streamPollInterval = 3 * time.Second

// eventStream writes server-sent events.
type eventStream struct {
	w      http.ResponseWriter
	lastID int64
}

func (e *eventStream) send(id int64, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	e.lastID = id
	_, err = fmt.Fprintf(e.w, "id: %d\ndata: %s\n\n", id, data)
	return err
}

// progress is what is left after one turn of a stream.
type progress int

const (
	caughtUp progress = iota
	behind
	finished
)

// stream calls turn whenever the topic changes, to send what follows stream.lastID.
// On an error it hangs up, and the client resumes from the last id that it got.
func (s *server) stream(ctx context.Context, topic store.Topic, after int64, turn func(*eventStream) (progress, error)) direct {
	return func(w http.ResponseWriter) error {
		changed, unsubscribe := s.Store.Subscribe(topic)
		defer unsubscribe()
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		// An id before any event, or a client that is cut off early would not know where it began.
		fmt.Fprintf(w, "retry: 1000\nid: %d\n\n", after)
		events, controller := &eventStream{w: w, lastID: after}, http.NewResponseController(w)
		for {
			switch state, err := turn(events); {
			case err != nil:
				return nil // the status line has been sent
			case state == behind:
				continue
			case state == finished:
				fmt.Fprint(w, "event: end\ndata: {}\n\n")
				return nil
			}
			fmt.Fprint(w, ":\n\n")
			if controller.Flush() != nil || !changed.Wait(ctx, streamPollInterval) {
				return nil // the client has gone
			}
		}
	}
}
