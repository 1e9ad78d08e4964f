package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"
)

// DialExec is Exec with its websocket, for a client from Connect.
func (c *Client) DialExec(ctx context.Context, jobID string, rank ExecParams) (*websocket.Conn, error) {
	request, err := NewExecRequest(c.Server, jobID, &rank)
	if err != nil {
		return nil, err
	}
	d := c.Client.(*doer)
	dialer := *websocket.DefaultDialer
	dialer.TLSClientConfig = d.fingerprint.Client()
	return withReplicas(d, request, func(_ string, address *url.URL) (*websocket.Conn, error) {
		conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(address.String(), "http"), http.Header{"Authorization": {"Bearer " + d.token}})
		switch {
		case err == nil:
			return conn, nil
		case response == nil:
			return nil, unanswered(address, err)
		default:
			return nil, problemIn(response, address.Host)
		}
	})
}
