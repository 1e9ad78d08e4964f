//go:build linux

// Package index keeps a search index following a model, as one role trains it and another embeds passages with it.
//
// A build goes through these stages, which the coordinator on the first node directs:
//
//	hand     the trainers save their encoder to memory, and the builders load it
//	add      each vector goes to the node that its id is hashed to
//	seal     the nodes look for repeated ids
//	store    they save their shards, as the ranks of a checkpoint do
//	ready    every node learns of the version
//	serve    the trainers agree, at a refresh, to switch to it
//
// A build, or a load of a stored version, has a serial number that rises within the attempt. So an order that comes late changes nothing.
package index

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const coordinatorNode = 0

// ErrNotFound is wrapped by the error for an index that has no version to search.
var ErrNotFound = errors.New("there is nothing to search")

// Config is what a service needs of its runner.
type Config struct {
	Report func(job.IndexVersion) // may be nil; called on any goroutine, and only on the first node
}

// Service is one node's part of an attempt's indexes.
type Service struct {
	config      Config
	roster      roster.Roster
	mesh        *mesh.Mesh
	office      *errand.Office[order]
	departures  roster.Departures
	checkpoints *checkpoint.Attempt
	// Encoders serves the ranks' managers for indexes' encoders.
	Encoders *checkpoint.Attempt

	mu     sync.Mutex // guards the rest
	stocks map[string]*stock
	cycles map[string]*cycle // on the first node
	paths  map[string]string // likewise; to the index that has each
	seats  []*seat
	loss   *protocol.Error // of the first node that was lost
}

// New returns a service, and makes it the mesh's handler for indexes.
func New(config Config, r roster.Roster, m *mesh.Mesh, departures roster.Departures, checkpoints *checkpoint.Attempt) *Service {
	if config.Report == nil {
		config.Report = func(job.IndexVersion) {}
	}
	s := &Service{
		config: config, roster: r, mesh: m, departures: departures, checkpoints: checkpoints, Encoders: checkpoints.Transient(),
		stocks: map[string]*stock{}, cycles: map[string]*cycle{}, paths: map[string]string{},
	}
	s.office = errand.Open(m, mesh.Indexes, r, s.obey)
	s.office.OnLoss = s.nodeLost
	return s
}

// nodeLost ends the waits that are for news, and not for a reply. No version is whole without every node.
func (s *Service) nodeLost(why *protocol.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loss = cmp.Or(s.loss, why)
	for _, st := range s.stocks {
		st.Change(func() { st.trouble, st.lost = s.loss, true })
	}
	for _, c := range s.cycles {
		c.Change(func() { c.loss = s.loss })
	}
}

// Close ends all calls, and frees all shards.
func (s *Service) Close() {
	s.office.Close()
	s.mu.Lock()
	stocks := slices.Collect(maps.Values(s.stocks))
	s.mu.Unlock()
	for _, st := range stocks {
		st.close()
	}
}

func (s *Service) stock(name string) *stock {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stocks[name] == nil {
		s.stocks[name] = newStock(s, name)
	}
	return s.stocks[name]
}

func (s *Service) cycle(name string) *cycle {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cycles[name] == nil {
		s.cycles[name] = newCycle(s, name)
	}
	return s.cycles[name]
}

// notice is for the job's log.
func (s *Service) notice(text string) {
	local := slices.IndexFunc(s.roster.Ranks, func(r roster.Rank) bool { return r.Node == s.roster.Self })
	s.checkpoints.Reporter.Notice(s.roster.Ranks[max(local, 0)].Role, text)
}
