package tunnel

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/internal/wake"
)

const redialInterval = 20 * time.Millisecond

// DialBack opens the websocket that a replica of the server is waiting for. Behind a load balancer
// the others answer that they do not know the ticket, so it dials until it finds that one, or ctx ends.
func DialBack(ctx context.Context, server, token, ticket string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{ReadBufferSize: BufferBytes, WriteBufferSize: BufferBytes}
	address := "ws" + strings.TrimPrefix(server, "http") + "/agent/v1/tunnels/" + url.PathEscape(ticket)
	for misses := 0; ; {
		conn, response, err := dialer.DialContext(ctx, address, http.Header{"Authorization": {"Bearer " + token}})
		switch {
		case err == nil:
			return conn, nil
		case response != nil && response.StatusCode == http.StatusNotFound:
			misses++
		case response != nil && response.StatusCode < http.StatusInternalServerError:
			return nil, fmt.Errorf("the server answered %s", response.Status)
		}
		if wake.Sleep(ctx, redialInterval) {
			continue
		}
		if misses > 0 {
			return nil, fmt.Errorf("%d tries all led to other replicas; the load balancer must not tie a node to one", misses)
		}
		return nil, err
	}
}
