//go:build linux

package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/wake"
)

type serverConn = wire.Conn[wire.FromServer, wire.FromAgent]

// errRefused is an answer that trying again will not change.
var errRefused = errors.New("the server refuses this agent")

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
		if errors.Is(err, errRefused) {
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
	socket, err := a.dial(ctx)
	if err != nil {
		return err
	}
	conn := wire.NewConn[wire.FromServer, wire.FromAgent](socket, nil)
	defer conn.Close()
	hello := wire.Hello{Protocol: wire.AgentProtocol, Node: a.Name, Instance: a.instance, Facts: a.factsFor(socket.LocalAddr())}
	hello.FilesKey = a.files.key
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
				return fmt.Errorf("%w: %s", errRefused, message.Refusal)
			case message.Stored != nil:
				stored <- *message.Stored
			case message.Question != nil:
				a.running.Go(func() { a.answer(ctx, conn, *message.Question) })
			case message.Desired != nil && message.Desired.Revision > revision:
				if revision == 0 {
					accepted()
					a.metrics.connected.Set(1)
					a.Log.Info("connected", "server", a.Server, "node", a.Name, "address", hello.Facts.Address,
						"slots", hello.Facts.Slots, "gpus", len(hello.Facts.GPUs))
				}
				revision = message.Desired.Revision
				a.apply(ctx, *message.Desired)
			}
		}
	})
	return group.Wait()
}

func (a *agent) dial(ctx context.Context) (*websocket.Conn, error) {
	// No proxy: the connection's own address is what the node advertises.
	dialer := websocket.Dialer{HandshakeTimeout: 5 * time.Second}
	url := "ws" + strings.TrimPrefix(a.Server, "http") + "/agent/v1/connect"
	socket, response, err := dialer.DialContext(ctx, url, http.Header{"Authorization": {"Bearer " + a.Token}})
	if response == nil {
		return nil, err
	}
	defer response.Body.Close()
	if err == nil {
		return socket, nil
	}
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return nil, fmt.Errorf("%w: %s", errRefused, complaintIn(response))
	}
	return nil, errors.New(complaintIn(response))
}

func complaintIn(response *http.Response) string {
	var problem struct{ Detail string }
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Detail == "" {
		return "the server answered " + response.Status
	}
	return problem.Detail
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
