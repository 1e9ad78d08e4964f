// Package execstream is what a client and a node say over the websocket of an exec, as openapi.yaml describes it.
package execstream

import (
	"context"
	"encoding/json"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/internal/tunnel"
)

// Request is the client's first message.
type Request struct {
	Command  []string  `json:"command,omitempty"` // empty for a shell
	Terminal *Terminal `json:"terminal,omitempty"`
}

// Terminal describes the client's. It is sent again, by itself, whenever its size changes.
type Terminal struct {
	Name    string `json:"name,omitempty"` // for TERM
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Outcome is the node's last message.
type Outcome struct {
	ExitCode *int   `json:"exit_code,omitempty"`
	Error    string `json:"error,omitempty"`
}

// The first byte of a message with output.
const (
	Stdout byte = 1
	Stderr byte = 2
)

// Stream is either end of the websocket.
type Stream struct{ *tunnel.Socket }

// New takes over a websocket, and closes it when ctx ends.
func New(ctx context.Context, conn *websocket.Conn) Stream {
	return Stream{tunnel.NewSocket(ctx, conn)}
}

// Tell sends a Request, a Terminal or an Outcome.
func (s Stream) Tell(message any) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.Send(websocket.TextMessage, encoded)
}

// Write sends one binary message.
func (s Stream) Write(p []byte) (int, error) {
	if err := s.Send(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}
