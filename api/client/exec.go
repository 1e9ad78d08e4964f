package client

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"
)

// DialExec is Exec with its websocket, for a client from Connect.
func (c *Client) DialExec(ctx context.Context, jobID string, rank ExecParams) (*websocket.Conn, error) {
	request, err := NewExecRequest(c.Server, jobID, &rank)
	if err != nil {
		return nil, err
	}
	connected, _ := c.Client.(doer)
	address := "ws" + strings.TrimPrefix(request.URL.String(), "http")
	conn, response, err := websocket.DefaultDialer.DialContext(ctx, address, http.Header{"Authorization": {"Bearer " + connected.token}})
	switch {
	case err == nil:
		return conn, nil
	case response == nil:
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, request.URL.Host, err)
	default:
		return nil, problemIn(response, request.URL.Host)
	}
}
