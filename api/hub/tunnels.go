package hub

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/store"
)

const dialBackTimeout = 10 * time.Second

// Tunnels makes HTTP requests of agents, whichever replica they are connected to. Where another
// transport would dial, it asks the agent to dial this replica. Only that question goes through Postgres.
type Tunnels struct {
	http.Transport
	store   *store.Store
	awaited sync.Map // from a ticket to the end of a pipe that its websocket is to be joined to
}

// NewTunnels returns a transport for URLs whose host is from HostOf.
func NewTunnels(st *store.Store) *Tunnels {
	t := &Tunnels{store: st}
	t.DialContext, t.DisableCompression = t.dial, true
	t.MaxIdleConnsPerHost, t.IdleConnTimeout = 16, 30*time.Second
	return t
}

// HostOf spells any node's name so that a URL keeps it.
func HostOf(node string) string { return hex.EncodeToString([]byte(node)) }

func (t *Tunnels) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := strings.Cut(address, ":")
	node, err := hex.DecodeString(host)
	if err != nil {
		return nil, err
	}
	ticket := rand.Text()
	question := wire.Question{Kind: wire.AskTunnel, Timeout: dialBackTimeout}
	question.Payload, _ = json.Marshal(ticket) // plain data
	near, far := net.Pipe()
	t.awaited.Store(ticket, far)
	defer t.awaited.Delete(ticket)
	if _, err := t.store.Ask(ctx, string(node), question); err != nil {
		_ = near.Close()
		return nil, err
	}
	return near, nil
}

// Redeem returns, once, what the websocket with a ticket is to carry, if this replica is waiting for it.
func (t *Tunnels) Redeem(ticket string) (net.Conn, bool) {
	awaited, _ := t.awaited.LoadAndDelete(ticket)
	pipe, found := awaited.(net.Conn)
	return pipe, found
}
