//go:build linux

package agents

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/wake"
)

type serverConn = wire.Conn[wire.FromServer, wire.FromAgent]

func newBackOff() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, time.Second // well within any node time-out
	return pauses
}

func (a *agent) stayConnected(ctx context.Context) error {
	pauses, lastComplaint := newBackOff(), ""
	for ctx.Err() == nil {
		err := a.connect(ctx, func() {
			pauses.Reset()
			lastComplaint = ""
		})
		if errors.Is(err, uplink.ErrRemoved) {
			a.releaseAll(ctx)
		}
		if errors.Is(err, uplink.ErrRefused) {
			return err
		}
		if ctx.Err() == nil && err.Error() != lastComplaint {
			lastComplaint = err.Error()
			a.Log.Warn("no connection to the server; jobs keep running, and the agent keeps trying", "error", err)
		}
		wake.Sleep(ctx, pauses.NextBackOff())
	}
	return nil
}

// connect serves one connection. Nothing is carried over from the last: the server
// sends the whole desired state, and the agent all its reports.
func (a *agent) connect(ctx context.Context, accepted func()) error {
	defer a.link.MoveOn()
	socket, err := a.link.Connect(ctx)
	if err != nil {
		return err
	}
	conn := wire.NewConn[wire.FromServer, wire.FromAgent](socket, nil)
	defer conn.Close()
	hello := wire.Hello{
		Protocol: wire.AgentProtocol, Oldest: wire.OldestAgentProtocol,
		Node: a.Name, Instance: a.instance, Facts: a.factsFor(socket.LocalAddr()), FilesKey: a.files.key,
	}
	if hello.FilesAddress, err = a.files.serveOn(hello.Facts.Address); err != nil {
		a.Log.Warn("jobs on other nodes will not reach this node's checkpoints", "error", err)
	}
	if err := conn.Send(wire.FromAgent{Hello: &hello}); err != nil {
		return err
	}
	group, connected := errgroup.WithContext(ctx)
	context.AfterFunc(connected, conn.Close)
	stored := make(chan wire.Stored, 1) // one batch is in flight at a time
	group.Go(func() error { return a.sendReports(connected, conn) })
	group.Go(func() error { return a.shipLogs(connected, conn, stored) })
	group.Go(func() error { return a.reportIntruders(connected, conn, hello.Facts) })
	group.Go(func() error { return a.reportLoad(connected, conn) })
	group.Go(func() error { return ping(connected, conn) })
	group.Go(func() error {
		defer a.metrics.connected.Set(0)
		for revision := int64(0); ; {
			message, err := conn.Receive()
			switch {
			case err != nil:
				return err
			case message.Refusal != "":
				return fmt.Errorf("%w: %s", uplink.ErrRefused, message.Refusal)
			case message.Welcome != nil && message.Welcome.Version != hello.Facts.Version:
				a.Log.Info("the server is another build", "version", message.Welcome.Version, "protocol", message.Welcome.Protocol)
			case message.Stored != nil:
				stored <- *message.Stored
			case message.Question != nil:
				a.running.Go(func() { a.answer(ctx, conn, *message.Question) })
			case message.Desired != nil && message.Desired.Revision > revision:
				if revision == 0 {
					accepted()
					a.metrics.connected.Set(1)
					a.Log.Info("connected", "server", a.link.Server(), "node", a.Name, "address", hello.Facts.Address,
						"slots", hello.Facts.Slots, "gpus", len(hello.Facts.GPUs))
				}
				revision = message.Desired.Revision
				a.apply(ctx, *message.Desired)
			}
		}
	})
	return group.Wait()
}

// releaseAll ends the node's jobs, which have gone on without it.
func (a *agent) releaseAll(ctx context.Context) {
	a.apply(ctx, wire.Desired{})
	a.mu.Lock()
	leaving := slices.Collect(maps.Values(a.supervisors))
	a.mu.Unlock()
	for _, s := range leaving {
		<-s.gone
	}
}

func ping(ctx context.Context, conn *serverConn) error {
	for wake.Sleep(ctx, wire.PingInterval) {
		if err := conn.Ping(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *agent) sendReports(ctx context.Context, conn *serverConn) error {
	var sent map[wire.Key]int64
	for a.reportsChanged.Wait(ctx, time.Minute) {
		latest := map[wire.Key]int64{}
		for _, report := range a.reports() {
			if latest[report.Key] = report.Sequence; sent[report.Key] == report.Sequence {
				continue
			}
			if err := conn.Send(wire.FromAgent{Report: &report}); err != nil {
				return err
			}
		}
		sent = latest
	}
	return ctx.Err()
}
