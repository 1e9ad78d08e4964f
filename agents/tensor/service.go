//go:build linux

// Package tensor serves tables that are split by rows over an attempt's nodes.
//
// Every node knows every tensor's layout and holds its own range of the rows, so a
// call on rows goes straight to their owners. Only names and lifetimes are decided in
// one place, by the registrar on the first node.
package tensor

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const reportInterval = time.Second

// ErrNotFound is wrapped by the error for a name that no tensor has.
var ErrNotFound = errors.New("there is no such tensor")

var errFreed = protocol.Errorf(protocol.Invalid, "the tensor is gone: it was deleted, or all ranks have let go of it")

// Config is what a service needs of its runner.
type Config struct {
	NodeStorage string                // what nodes: locations are relative to
	Report      func(job.TensorShard) // may be nil; called on any goroutine
}

// Service is one node's part of an attempt's tensors.
type Service struct {
	config    Config
	roster    roster.Roster
	mesh      *mesh.Mesh
	office    *errand.Office[order]
	registrar *registrar // on the first node
	// For serving other nodes; their number bounds that memory. Writes that wait for a save must not keep its reads out.
	readBuffers, writeBuffers chan *[2][]byte
	reporting                 sync.Once

	mu     sync.Mutex // guards tables
	tables map[int64]*table
}

// New returns a service, and makes it the mesh's handler for tensors.
func New(config Config, r roster.Roster, m *mesh.Mesh, departures roster.Departures) *Service {
	if config.Report == nil {
		config.Report = func(job.TensorShard) {}
	}
	s := &Service{config: config, roster: r, mesh: m, tables: map[int64]*table{}, readBuffers: newBuffers(), writeBuffers: newBuffers()}
	s.office = errand.Open(m, mesh.Tensors, r, s.obey)
	if r.Self == registrarNode {
		s.registrar = newRegistrar(s, departures)
	}
	return s
}

// Close ends all calls, and frees all shards.
func (s *Service) Close() {
	s.freeAll() // first, for the writes that wait for a save
	s.office.Close()
	s.freeAll()
}

func (s *Service) freeAll() {
	for _, t := range s.all() {
		t.shard.free(protocol.Errorf(protocol.PeerLost, "%v", mesh.ErrClosed))
	}
}

func (s *Service) table(id int64) (*table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[id]; t != nil {
		return t, nil
	}
	return nil, errFreed
}

func (s *Service) all() []*table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tables))
}

// install makes this node's shard of a new tensor, or takes note of a change to one that it has.
func (s *Service) install(l layout) error {
	t, err := s.table(l.ID)
	if err != nil {
		if t, err = newTable(l, s.roster.Self); err != nil {
			return err
		}
		s.mu.Lock()
		s.tables[l.ID] = t
		s.mu.Unlock()
	}
	t.report(s.config.Report, func(r *job.TensorShard) { r.Persistent = l.Persistent })
	s.reporting.Do(func() { s.office.Go(s.reportTraffic) })
	return nil
}

func (s *Service) free(id int64) {
	s.mu.Lock()
	t := s.tables[id]
	delete(s.tables, id)
	s.mu.Unlock()
	if t != nil {
		t.shard.free(errFreed)
		t.report(s.config.Report, func(r *job.TensorShard) { r.Freed = true })
	}
}

func (s *Service) reportTraffic() {
	for wake.Sleep(s.office.Context(), reportInterval) {
		for _, t := range s.all() {
			t.report(s.config.Report, func(*job.TensorShard) {})
		}
	}
}
