//go:build linux

// Package dataplane is a runner's service to the ranks of one attempt. It speaks the
// rank protocol on a Unix socket, and passes what it is asked to the collectives,
// the remote calls, the shuffles, the tensors, the indexes and the checkpoints. It knows nothing of the server.
package dataplane

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/agents/index"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/rpc"
	"github.com/rankyard/rankyard/agents/shuffle"
	"github.com/rankyard/rankyard/agents/tensor"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// LinkTimeout is how long another node may be unreachable before calls that need it fail.
const LinkTimeout = 30 * time.Second

// Config describes a node's part of an attempt.
type Config struct {
	Roster      roster.Roster
	Attempt     int
	Secret      []byte
	Key         *psk.Key     // nil, unless the job encrypts
	Listener    net.Listener // for other nodes; nil if there are none
	Checkpoints *checkpoint.Attempt
	Shuffles    shuffle.Config
	Tensors     tensor.Config
	Indexes     index.Config
	// Metrics is given what ranks log, on any goroutine.
	Metrics  func(rank roster.Rank, metrics protocol.Metrics)
	Progress Progress // may be nil
}

// Progress is told how ranks get on, by their indexes in the roster, on any goroutine.
type Progress interface {
	Step(rank int, step int64)
	Saving(rank int, blocked time.Duration)
}

// Plane serves until it is closed.
type Plane struct {
	config   Config
	mesh     *mesh.Mesh
	engine   *collective.Engine
	router   *rpc.Router
	shuffles *shuffle.Service
	tensors  *tensor.Service
	indexes  *index.Service // if there are checkpoints
	listener *net.UnixListener
	keys     map[string]int // to the local rank that each proves
	roles    []protocol.Role
	regions  regions
	votes    votes
	traffic  meters
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu          sync.Mutex // guards the rest
	connections map[*connection]bool
	departed    map[int]bool
}

// Start takes over the config's listener.
func Start(config Config) (*Plane, error) {
	// An abstract socket has no path to be too long, and no file to be left behind.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "@rankyard-" + rand.Text()})
	if err != nil {
		return nil, err
	}
	p := &Plane{config: config, listener: listener, keys: map[string]int{}, connections: map[*connection]bool{}, departed: map[int]bool{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	r := config.Roster
	for index, rank := range r.Ranks {
		if rank.Node == r.Self {
			p.keys[rand.Text()] = index
		}
		if rank.Rank == 0 {
			p.roles = append(p.roles, protocol.Role{Name: rank.Role, First: index})
		}
		p.roles[len(p.roles)-1].Size++
	}
	addresses := make([]string, len(r.Nodes))
	for i, node := range r.Nodes {
		addresses[i] = node.Address
	}
	p.mesh = mesh.New(mesh.Config{
		Self: r.Self, Addresses: addresses, Listener: config.Listener, Secret: config.Secret, Key: config.Key,
		Attempt: config.Attempt, Timeout: LinkTimeout,
	})
	p.engine = collective.New(r, p.mesh)
	p.router = rpc.New(r, p.mesh, p.engine)
	p.shuffles = shuffle.New(config.Shuffles, r, p.mesh)
	p.tensors = tensor.New(config.Tensors, r, p.mesh, p.engine.Departures)
	if config.Checkpoints != nil {
		p.indexes = index.New(config.Indexes, r, p.mesh, p.engine.Departures, config.Checkpoints)
	}
	p.mesh.Start()
	p.running.Go(p.accept)
	return p, nil
}

// Environment returns the variables with which a local rank finds the plane.
func (p *Plane) Environment(rank int) map[string]string {
	env := map[string]string{protocol.AddressVariable: p.listener.Addr().String()}
	for key, index := range p.keys {
		if index == rank {
			env[protocol.KeyVariable] = key
		}
	}
	return env
}

func (p *Plane) accept() {
	for {
		socket, err := p.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			wake.Sleep(p.ctx, 50*time.Millisecond) // out of descriptors
			continue
		}
		p.running.Go(func() { p.serve(socket) })
	}
}

// Depart tells everyone who waits for a local rank that it has ended; how completes "rank 1 …".
func (p *Plane) Depart(rank int, how string, clean bool) {
	p.engine.Depart(rank, how, clean)
	p.regions.freeAll(rank)
	if p.config.Checkpoints != nil {
		p.config.Checkpoints.Depart(rank, how, clean)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.departed[rank] = true
	for c := range p.connections {
		if c.rank == rank {
			_ = c.socket.CloseRead() // a child may hold it open; what was sent can still be read
		}
	}
}

// Close returns when all that the ranks have sent has been taken.
func (p *Plane) Close() error {
	p.engine.Close()
	p.tensors.Close()
	if p.indexes != nil {
		p.indexes.Close()
	}
	err := p.listener.Close()
	p.stop()
	err = errors.Join(err, p.mesh.Close())
	p.running.Wait()
	for _, rank := range p.keys {
		p.regions.freeAll(rank)
	}
	return err
}

func (p *Plane) roleOf(index int) protocol.Role {
	return p.roles[slices.IndexFunc(p.roles, func(role protocol.Role) bool { return index < role.First+role.Size })]
}
