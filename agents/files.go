//go:build linux

package agents

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
	"github.com/rankyard/rankyard/internal/stored"
)

// fileServer lets runners on other nodes reach checkpoints on this node's disks, also
// when no runner is here. Each location wants its own ticket, which the server gives out.
// The port serves all jobs, so it is encrypted whether or not they are.
type fileServer struct {
	key    []byte
	server *http.Server

	// Only the goroutine that connects to the server uses these.
	listener net.Listener
	host     string // that the listener is bound to; empty for all
}

func newFileServer(dir nodedir.Node, log *slog.Logger) *fileServer {
	key := []byte(rand.Text())
	ticketFor := func(r *http.Request) []byte { return []byte(wire.Ticket(key, r.URL.Query().Get("at"))) }
	open := func(at storage.Location) (storage.Store, error) {
		if at.IsS3() || at.IsRelative() {
			return nil, fmt.Errorf("%w: %s is no folder on a node", fs.ErrInvalid, at)
		}
		store, err := at.Open(storage.Environment{NodeStorage: dir.Storage()})
		return stored.Confine(store), err // the server gives tickets for whatever folder a node has named
	}
	routes := http.NewServeMux()
	routes.Handle("/files", peer.Guard(ticketFor, remote.Handler(open)))
	return &fileServer{key: key, server: &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
}

// serveOn returns where other nodes reach the files, given the address that the node advertises.
func (f *fileServer) serveOn(advertised string) (address string, err error) {
	host := ""
	if net.ParseIP(advertised).IsLoopback() {
		host = advertised
	}
	if f.listener == nil || f.host != host {
		if f.listener != nil {
			_ = f.listener.Close()
		}
		if f.listener, err = net.Listen("tcp", net.JoinHostPort(host, "0")); err != nil {
			return "", err
		}
		f.host = host
		go f.server.Serve(peer.TicketListener(f.listener, f.key)) //nolint:errcheck // it ends when the listener is closed
	}
	return net.JoinHostPort(advertised, strconv.Itoa(f.listener.Addr().(*net.TCPAddr).Port)), nil
}

func (f *fileServer) close() { _ = f.server.Close() }
