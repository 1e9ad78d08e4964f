//go:build linux

// Package checkpoint is a runner's part in saving and restoring a role's state.
//
// Each rank copies its state into a buffer of its runner's. The role's first runner, the lead,
// decides what happens at each step, and takes each save through these stages:
//
//	gather   every node lists its ranks' tensors, with their checksums
//	seal     the lead plans the manifest, and every node learns it
//	mirror   each node copies what only the node before it has; the save is now complete
//	write    the nodes write their files to storage
//	commit   the lead makes sure that it still owns the folder, and writes the manifest
//
// Each stage can be repeated. So a new lead, in the next attempt or after the last one's
// death, asks the nodes what they hold and starts again from the top.
//
// A vault outlives attempts, as the saves in it must, and so has a port and a secret of the
// job's, where the mesh has the attempt's.
package checkpoint

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/remote"
	"github.com/rankyard/rankyard/internal/stored"
)

// Config describes a runner.
type Config struct {
	Job         string
	Self        stored.Peer
	Secret      []byte
	Key         *psk.Key     // nil, unless the job encrypts
	Listener    net.Listener // for the job's other runners; nil if there can be none
	NodeStorage string       // what nodes: locations are relative to
	// Patience is how long a node may be silent, and five times the beat of a claim. The default is ten seconds.
	Patience time.Duration
	// Locate asks which nodes have had a location on disks of their own.
	Locate func(ctx context.Context, at storage.Location) ([]Keeper, error)
	// LookUp asks for the manifest of the checkpoint that JOB@STEP or JOB@latest means.
	LookUp func(ctx context.Context, reference string) (storage.Location, error)
}

// Keeper is a node whose agent serves a location's files to whoever has the ticket.
type Keeper struct {
	Node, Address, Ticket string
	Newest                string // the id of the newest checkpoint that it is known to have
}

// Vault holds one job's staged saves on one node, until it is closed.
type Vault struct {
	config  Config
	client  *http.Client
	server  *http.Server
	methods map[string]handler
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // guards the rest
	folders map[string]*folder
	tickets map[string]*http.Client
	firstOf map[int][]string // by attempt: the roles whose first rank was here
}

// Start takes over the config's listener.
func Start(config Config) *Vault {
	if config.Patience == 0 {
		config.Patience = 10 * time.Second
	}
	v := &Vault{
		config: config, client: peer.Client(config.Secret, config.Key, config.Patience), methods: methods(),
		folders: map[string]*folder{}, tickets: map[string]*http.Client{}, firstOf: map[int][]string{},
	}
	v.ctx, v.stop = context.WithCancel(context.Background())
	routes := http.NewServeMux()
	routes.HandleFunc("POST /call/{method}", v.serveCall)
	routes.HandleFunc("GET /memory", v.serveMemory)
	routes.Handle("/files", remote.Handler(func(at storage.Location) (storage.Store, error) {
		return at.Open(storage.Environment{NodeStorage: config.NodeStorage})
	}))
	v.server = &http.Server{Handler: peer.Guard(func(*http.Request) []byte { return config.Secret }, routes), ReadHeaderTimeout: time.Minute}
	if config.Listener != nil {
		v.running.Go(func() { _ = v.server.Serve(config.Key.Listener(config.Listener)) }) // until it is closed
	}
	return v
}

// Close gives up whatever has not been flushed, and lets go of the job's folders.
func (v *Vault) Close() error {
	err := v.server.Close()
	v.stop()
	v.mu.Lock()
	folders, clients := v.folders, v.tickets
	v.folders, v.tickets = map[string]*folder{}, map[string]*http.Client{}
	v.mu.Unlock()
	for _, f := range folders {
		if l := f.leading(); l != nil {
			l.release()
		}
	}
	v.running.Wait()
	for _, f := range folders {
		f.free()
	}
	for _, client := range clients {
		client.CloseIdleConnections()
	}
	v.client.CloseIdleConnections()
	return err
}

func (v *Vault) folder(key string) *folder {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.folders[key]
}

func (v *Vault) openFolder(key string) *folder {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.folders[key] == nil {
		v.folders[key] = &folder{vault: v, key: key}
	}
	return v.folders[key]
}

// clientFor returns a client of an agent's files, or with no ticket, of the job's runners.
func (v *Vault) clientFor(ticket string) *http.Client {
	if ticket == "" {
		return v.client
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.tickets[ticket] == nil {
		v.tickets[ticket] = peer.TicketClient(ticket, v.config.Patience)
	}
	return v.tickets[ticket]
}
