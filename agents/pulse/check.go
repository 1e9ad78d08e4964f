package pulse

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
)

const (
	reachIntervals = 16
	// In a larger job a node checks only this many of the others, or a start would cost nodes² connections.
	mostChecked = 64
)

// Check returns the peers that cannot be reached, each with the reason. If there are none, it
// first waits until those peers can say the same, so that no node starts its ranks alone.
func (s *Station) Check(ctx context.Context, attempt int, peers []Peer, self int) (unreached map[string]string) {
	checked := following(peers, self, mostChecked)
	var mu sync.Mutex // guards unreached
	each(checked, func(p Peer) {
		limited, cancel := context.WithTimeout(ctx, reachIntervals*s.config.Interval)
		defer cancel()
		if reason := s.insist(limited, p, "/time"); reason != "" {
			mu.Lock()
			defer mu.Unlock()
			if unreached == nil {
				unreached = map[string]string{}
			}
			unreached[p.Name] = p.Address + ": " + reason
		}
	})
	if unreached == nil {
		s.guard.Change(func() { s.cleared = max(s.cleared, attempt+1) })
		each(checked, func(p Peer) { s.insist(ctx, p, fmt.Sprint("/cleared/", attempt)) })
	}
	return unreached
}

// insist asks until the peer answers or ctx ends, and then says why it did not.
func (s *Station) insist(ctx context.Context, p Peer, path string) (reason string) {
	for reason = "no answer"; ctx.Err() == nil; wake.Sleep(ctx, s.config.Interval/5) {
		if _, err := s.ask(ctx, p, path); err == nil {
			return ""
		} else if ctx.Err() == nil {
			reason = rootOf(err)
		}
	}
	return reason
}

// rootOf returns the last part of an error, such as "connection refused".
func rootOf(err error) string {
	parts := strings.Split(err.Error(), ": ")
	return parts[len(parts)-1]
}

func each(peers []Peer, visit func(Peer)) {
	var visits sync.WaitGroup
	for _, p := range peers {
		visits.Go(func() { visit(p) })
	}
	visits.Wait()
}

// ClockAhead measures by how much this node's clock is ahead of a peer's, to within half the
// quickest of a few round trips.
func (s *Station) ClockAhead(ctx context.Context, of Peer) (ahead time.Duration, measured bool) {
	ctx, cancel := context.WithTimeout(ctx, reachIntervals*s.config.Interval)
	defer cancel()
	quickest := time.Duration(math.MaxInt64)
	for range 3 {
		asked := s.config.Clock()
		theirs, err := s.ask(ctx, of, "/time")
		if took := s.config.Clock().Sub(asked); err == nil && took < quickest {
			quickest, ahead, measured = took, asked.Add(took/2).Sub(theirs), true
		}
	}
	return ahead, measured
}
