//go:build linux

// Package shuffle deals records out among a role's ranks, from their memory or from files.
//
// Every record has a number: its rank's or file's first, plus its own index. A keyed
// permutation turns that into its place. The place, or the record's key, decides which rank
// gets it, and each rank's share is ordered by place. So the result depends on nothing but
// the seed and the input, whatever the timing, the packages' size or what is spilled.
package shuffle

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Config is what a service needs of its runner.
type Config struct {
	SpillDir    string            // by default the system's temporary folder
	NodeStorage string            // what nodes: locations are relative to
	Report      func(job.Shuffle) // may be nil; called on any goroutine
}

// Service serves the ranks of one attempt on one node.
type Service struct {
	config Config
	roster roster.Roster
	mesh   *mesh.Mesh

	mu       sync.Mutex // guards the rest
	rounds   map[name]*round
	aborted  map[name]*protocol.Error // also those that have yet to start here
	hurried  map[line]int64           // up to which round
	datasets map[datasetKey]*dataset
}

type line struct {
	Role string `json:"role"`
	Line string `json:"line"`
}

type name struct {
	line
	Round int64 `json:"round"`
}

// New returns a service, and makes it the mesh's handler for shuffles.
func New(config Config, r roster.Roster, m *mesh.Mesh) *Service {
	if config.SpillDir == "" {
		config.SpillDir = os.TempDir()
	}
	if config.Report == nil {
		config.Report = func(job.Shuffle) {}
	}
	s := &Service{
		config: config, roster: r, mesh: m,
		rounds: map[name]*round{}, aborted: map[name]*protocol.Error{}, hurried: map[line]int64{}, datasets: map[datasetKey]*dataset{},
	}
	m.Handle(mesh.Shuffles, s)
	return s
}

// Serve answers one request. Its result is a *Share, which the caller must close, or else is for encoding as JSON.
func (s *Service) Serve(ctx context.Context, caller together.Caller, request protocol.ShuffleRequest) (any, error) {
	c := s.newCall(ctx, caller, request)
	switch {
	case request.Hurry != nil:
		s.tellAll(c.crew.nodes, notice{name: c.name})
		s.take(notice{name: c.ownName()})
		return nil, nil
	case request.Alone || request.Records != nil && request.Records.Scope == "local":
		c = c.byItself()
	}
	result, err := c.serve()
	if err != nil && !c.joined {
		// Other nodes may have seen this rank arrive, and would wait in the round for its records.
		s.tellAll(c.crew.nodes, notice{c.name, s.forRank(err)})
	}
	return result, err
}

func (c *call) serve() (any, error) {
	switch request := c.request; {
	case request.Forget != nil:
		c.service.keepDataset(c, nil)
		return nil, nil
	case request.Records != nil:
		return c.shuffleRecords(*request.Records)
	case request.Survey != nil:
		return c.survey(*request.Survey)
	case request.Epoch != nil:
		return c.dealEpoch(*request.Epoch)
	case request.Rewrite != nil:
		return nil, c.rewrite(*request.Rewrite)
	}
	return nil, errors.New("the request is empty")
}

// notice hurries a line up to a round, or with a failure, aborts that round.
type notice struct {
	name
	Failure *protocol.Error `json:"failure,omitempty"`
}

func (s *Service) tellAll(nodes []int, n notice) {
	encoded, _ := json.Marshal(n) // plain data
	for _, node := range nodes {
		s.mesh.Notify(node, mesh.Shuffles, encoded)
	}
}

// Message implements mesh.Handler.
func (s *Service) Message(_ int, payload []byte) {
	var n notice
	if json.Unmarshal(payload, &n) == nil {
		s.take(n)
	}
}

func (s *Service) take(n notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.Failure == nil {
		s.hurried[n.line] = max(s.hurried[n.line], n.Round)
	} else if s.aborted[n.name] == nil {
		s.aborted[n.name] = n.Failure
	}
	for _, r := range s.rounds {
		s.update(r)
	}
}

// update wants mu held.
func (s *Service) update(r *round) {
	if failure := s.aborted[r.name]; failure != nil {
		r.cancel(failure)
	}
	if s.hurried[r.line] >= r.Round {
		r.pacer.hurry()
	}
}

// NodeLost implements mesh.Handler. Whatever waits for that node is told by the mesh itself.
func (*Service) NodeLost(int, error) {}
