// Package pulse is how a job's runners know of each other without the server: whether they
// can reach each other before ranks start, whose clock is ahead, and who has fallen silent.
package pulse

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/rankyard/rankyard/agents/peer"
	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/wake"
)

// Config describes a runner.
type Config struct {
	Listener net.Listener
	Secret   []byte
	Key      *psk.Key // nil, unless the job encrypts
	// DataPlane is its protocol. A peer that has another cannot be reached, so that no ranks start beside it.
	DataPlane string
	Clock     func() time.Time
	// Interval is the time between two questions to a peer. All patience is counted in these.
	Interval time.Duration
}

// Interval is the Config's, outside tests.
const Interval = 250 * time.Millisecond

const dataPlaneHeader = "Rankyard-Data-Plane"

// Peer is another runner's station.
type Peer struct{ Name, Address string }

// Station answers for as long as its runner lives, whatever becomes of the attempts.
type Station struct {
	config Config
	server *http.Server
	client *http.Client

	guard   wake.Guard // of cleared
	cleared int        // attempts below this one have passed their check here
}

// Open takes over the config's listener.
func Open(config Config) *Station {
	s := &Station{config: config, client: peer.Client(config.Secret, config.Key, 2*reachIntervals*config.Interval)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /time", s.serveTime)
	routes.HandleFunc("GET /cleared/{attempt}", s.serveCleared)
	s.server = &http.Server{Handler: peer.Guard(func(*http.Request) []byte { return config.Secret }, routes), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(config.Key.Listener(config.Listener)) }() // until it is closed
	return s
}

// Close makes the runner dead to its peers.
func (s *Station) Close() error {
	s.client.CloseIdleConnections()
	return s.server.Close()
}

func (s *Station) serveTime(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set(dataPlaneHeader, s.config.DataPlane)
	_ = json.NewEncoder(w).Encode(s.config.Clock())
}

func (s *Station) serveCleared(w http.ResponseWriter, r *http.Request) {
	attempt, _ := strconv.Atoi(r.PathValue("attempt"))
	if s.guard.Await(r.Context(), func() bool { return s.cleared > attempt }) == nil {
		s.serveTime(w, r)
	}
}

// ask returns the peer's time.
func (s *Station) ask(ctx context.Context, p Peer, path string) (theirs time.Time, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Address+path, http.NoBody)
	if err != nil {
		return theirs, err
	}
	answer, err := s.client.Do(request)
	if err != nil {
		return theirs, err
	}
	defer answer.Body.Close()
	if other := answer.Header.Get(dataPlaneHeader); other != s.config.DataPlane {
		return theirs, fmt.Errorf("it has data-plane protocol %s and this node %s, so one was upgraded after the job was placed", other, s.config.DataPlane)
	}
	return theirs, json.NewDecoder(answer.Body).Decode(&theirs)
}

// following returns up to count of the peers after self, around the ring.
func following(peers []Peer, self, count int) []Peer {
	chosen := make([]Peer, min(count, len(peers)-1))
	for i := range chosen {
		chosen[i] = peers[(self+1+i)%len(peers)]
	}
	return chosen
}
