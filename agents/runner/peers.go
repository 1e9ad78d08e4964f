//go:build linux

package runner

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/pulse"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// Clocks drift apart by up to a millisecond in this time.
const clockInterval = 20 * time.Second

// openPulse starts the job's station, for its first attempt here.
func (r *runner) openPulse(a *attempt) (err error) {
	if r.station == nil {
		var listener net.Listener
		if listener, r.pulseAddress, err = a.listen(); err != nil {
			return err
		}
		r.station = pulse.Open(pulse.Config{
			Listener: listener, Secret: []byte(a.Secret), Key: a.keyFor(a.Secret), DataPlane: wire.DataPlane, Clock: time.Now, Interval: pulse.Interval,
		})
	}
	a.report.PulseAddress = r.pulseAddress
	return nil
}

// company is an attempt's runners, as one of them sees them.
type company struct {
	attempt *attempt
	station *pulse.Station
	peers   []pulse.Peer
	self    int
}

// meet starts to watch the peers, and goes on until the next attempt does: the server
// cannot close this one before it knows whether a silent node is still stopping, or dead.
func (r *runner) meet(a *attempt, mesh *wire.Mesh) company {
	c := company{attempt: a, station: r.station}
	for i, node := range mesh.Nodes {
		if c.peers = append(c.peers, pulse.Peer{Name: node.Name, Address: node.Pulse}); node.Name == a.Node {
			c.self = i
		}
	}
	r.stopWatching()
	var watching context.Context
	watching, r.stopWatching = context.WithCancel(context.Background())
	go c.station.Watch(watching, c.peers, c.self, func(name string, silence job.Silence) {
		a.post(func() { a.hear(name, silence) })
	})
	return c
}

func (c company) check() {
	a := c.attempt
	if unreached := c.station.Check(a.live, a.Attempt, c.peers, c.self); a.live.Err() != nil {
		return
	} else if unreached != nil {
		a.post(func() {
			if a.stopping {
				return
			}
			a.report.Unreached = unreached
			a.fail(job.NewFailure(job.FailureUnreachable, "cannot reach "+slices.Min(slices.Collect(maps.Keys(unreached)))))
		})
		return
	}
	if c.self == 0 {
		return
	}
	c.compareClocks() // once before the ranks start, since they may fail at once
	go func() {
		for wake.Sleep(a.live, clockInterval) {
			c.compareClocks()
		}
	}()
}

func (c company) compareClocks() {
	a := c.attempt
	if ahead, measured := c.station.ClockAhead(a.live, c.peers[0]); measured {
		a.post(func() { a.report.ClockAhead = ahead })
	}
}

func (a *attempt) hear(name string, silence job.Silence) {
	before := a.report.Peers[name]
	if a.report.Peers = maps.Clone(a.report.Peers); a.report.Peers == nil { // published reports share the old one
		a.report.Peers = map[string]job.Silence{}
	}
	a.report.Peers[name], a.changed = silence, a.changed || before != silence
	switch {
	case a.stopping || before.Heard() == silence.Heard():
	case silence.Heard():
		a.news.Notice(a.Shares[0].Role, fmt.Sprintf("%s hears %s again", a.Node, name))
	default:
		a.news.Notice(a.Shares[0].Role, fmt.Sprintf("%s has not heard %s for %s", a.Node, name, silence.For))
	}
}
