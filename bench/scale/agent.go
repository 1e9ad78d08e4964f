//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/version"
	"github.com/rankyard/rankyard/internal/wake"
)

// The rhythms of package agents, whose connection.go and logs.go this file follows.
const (
	firstPause, longestPause = 50 * time.Millisecond, time.Second
	loadInterval             = 3 * time.Second
	logGathering             = 20 * time.Millisecond
	worthAskingFirst         = 4 << 10
)

const gpuMemory = 80 << 30

type serverConn = wire.Conn[wire.FromServer, wire.FromAgent]

// agent speaks with the server as a real one does, for runners that start no process.
type agent struct {
	name                     string
	facts                    node.Facts
	link                     *uplink.Link
	reportsChanged, logsGrew wake.Signal
	acceptedAt               atomic.Pointer[time.Time] // when its latest connection was told what to run
	hangUps                  atomic.Int64

	mu      sync.Mutex // guards runners
	runners map[wire.Key]*runner
}

// The addresses are from a range for benchmarks, and nothing dials them.
func newAgent(name string, number int, link *uplink.Link) *agent {
	address := fmt.Sprintf("198.18.%d.%d", number/250, 1+number%250)
	facts := node.Facts{Address: address, Addresses: []string{"127.0.0.1", address}, Slots: ranksPerNode, CPUs: 192, Version: version.String(), AgentPID: 4321}
	for index := range ranksPerNode {
		facts.GPUs = append(facts.GPUs, node.GPU{
			Index: strconv.Itoa(index), UUID: fmt.Sprintf("GPU-%08x-%04x-4000-8000-%012x", number, index, mathrand.Int64N(1<<48)),
			Name: "NVIDIA H100 80GB HBM3", MemoryBytes: gpuMemory,
		})
	}
	return &agent{name: name, facts: facts, link: link, reportsChanged: wake.New(), logsGrew: wake.New(), runners: map[wire.Key]*runner{}}
}

func (a *agent) stayConnected(ctx context.Context) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	for ; ctx.Err() == nil; wake.Sleep(ctx, pauses.NextBackOff()) {
		accepted := false
		err := a.connect(ctx, func() {
			accepted = true
			a.acceptedAt.Store(new(time.Now()))
		})
		if errors.Is(err, uplink.ErrRefused) {
			return err
		}
		if accepted {
			pauses.Reset()
			a.hangUps.Add(1)
		}
	}
	return nil
}

func (a *agent) connect(ctx context.Context, accepted func()) error {
	socket, err := a.link.Connect(ctx)
	if err != nil {
		return err
	}
	conn := wire.NewConn[wire.FromServer, wire.FromAgent](socket, nil)
	defer conn.Close()
	hello := wire.Hello{
		Protocol: wire.AgentProtocol, Oldest: wire.OldestAgentProtocol, Node: a.name, Instance: a.name, Facts: a.facts,
		FilesAddress: a.facts.Address + ":40000", FilesKey: []byte(rand.Text()),
	}
	if err := conn.Send(wire.FromAgent{Hello: &hello}); err != nil {
		return err
	}
	group, connected := errgroup.WithContext(ctx)
	context.AfterFunc(connected, conn.Close)
	stored := make(chan wire.Stored, 1)
	group.Go(func() error { return a.sendReports(connected, conn) })
	group.Go(func() error { return a.shipLogs(connected, conn, stored) })
	group.Go(func() error { return every(connected, wire.PingInterval, conn.Ping) })
	group.Go(func() error {
		return every(connected, loadInterval, func() error { return conn.Send(wire.FromAgent{Load: a.load()}) })
	})
	group.Go(func() error {
		for revision := int64(0); ; {
			switch message, err := conn.Receive(); {
			case err != nil:
				return err
			case message.Refusal != "":
				return fmt.Errorf("%w: %s", uplink.ErrRefused, message.Refusal)
			case message.Stored != nil:
				stored <- *message.Stored
			case message.Desired != nil && message.Desired.Revision > revision:
				if revision == 0 {
					accepted()
				}
				revision = message.Desired.Revision
				if err := a.apply(ctx, *message.Desired); err != nil {
					return fmt.Errorf("%w: %w", uplink.ErrRefused, err)
				}
			}
		}
	})
	return group.Wait()
}

func every(ctx context.Context, interval time.Duration, act func() error) error {
	for wake.Sleep(ctx, interval) {
		if err := act(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *agent) load() *node.Load {
	load := &node.Load{CPUShare: share(), MemoryBytes: 2 << 40, UsedMemoryBytes: mathrand.Int64N(2 << 40)}
	for _, gpu := range a.facts.GPUs {
		load.GPUs = append(load.GPUs, node.GPULoad{Index: gpu.Index, Share: share(), UsedMemoryBytes: mathrand.Int64N(gpuMemory)})
	}
	return load
}

func share() float64 { return float64(mathrand.IntN(1000)) / 1000 }

func (a *agent) apply(ctx context.Context, desired wire.Desired) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted := map[wire.Key]*runner{}
	for _, assignment := range desired.Assignments {
		r := a.runners[assignment.Key]
		if r == nil {
			r = &runner{agent: a, key: assignment.Key}
		}
		wanted[assignment.Key], err = r, errors.Join(err, r.obey(ctx, assignment))
	}
	a.runners = wanted
	a.reportsChanged.Raise()
	a.logsGrew.Raise()
	return err
}

func (a *agent) allRunners() []*runner {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.runners))
}

func (a *agent) sendReports(ctx context.Context, conn *serverConn) error {
	sent := map[wire.Key]int64{}
	for a.reportsChanged.Wait(ctx, time.Minute) {
		for _, r := range a.allRunners() {
			if report := r.latestReport(); sent[r.key] != report.Sequence {
				sent[r.key] = report.Sequence
				if err := conn.Send(wire.FromAgent{Report: &report}); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

// shipLogs has one batch in flight, and begins each connection not knowing where the server stands.
func (a *agent) shipLogs(ctx context.Context, conn *serverConn, answers <-chan wire.Stored) error {
	positions := map[wire.Key]wire.Stored{}
	for a.logsGrew.Wait(ctx, time.Minute) {
		sentAny, behind := false, false
		for _, r := range a.allRunners() {
			position := positions[r.key]
			logs, atEnd := r.read(position.Offset)
			if position.Complete || logs.To == logs.From && !logs.Last {
				continue
			}
			next := logs.To
			if position.Key != r.key && next > worthAskingFirst {
				logs = wire.Logs{Key: r.key}
			}
			if err := conn.Send(wire.FromAgent{Logs: &logs}); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case position = <-answers:
			}
			r.stored.Store(position.Offset)
			positions[r.key], sentAny, behind = position, true, behind || !atEnd || position.Offset != next
		}
		if behind {
			a.logsGrew.Raise()
		} else if sentAny {
			wake.Sleep(ctx, logGathering)
		}
	}
	return ctx.Err()
}
