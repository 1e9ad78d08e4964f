//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// link is the runner's end of its socket. The runner never waits for the agent,
// which may be away for any time: it leaves its reports here to be fetched.
type link struct {
	messages chan wire.ToRunner
	news     wake.Signal

	mu      sync.Mutex // guards reports
	reports map[int]job.Report
}

func serveAgents(listener *net.UnixListener) *link {
	l := &link{messages: make(chan wire.ToRunner), news: wake.New(), reports: map[int]job.Report{}}
	go func() {
		// One at a time, so that all of a dead agent's messages come before its successor's.
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(50 * time.Millisecond) // out of descriptors
			case mayCommand(conn):
				l.serve(conn)
			default:
				_ = conn.Close()
			}
		}
	}()
	return l
}

func mayCommand(conn *net.UnixConn) (allowed bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		allowed = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
	})
	return allowed
}

func (l *link) publish(attempt int, report job.Report) {
	report.Ranks = slices.Clone(report.Ranks) // the runner goes on changing its own
	l.mu.Lock()
	l.reports[attempt] = report
	l.mu.Unlock()
	l.news.Raise()
}

// acknowledge gives an attempt an empty report, so that the next agent knows that it
// is in the runner's hands even if it is still being prepared.
func (l *link) acknowledge(attempt int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.reports[attempt]; !known {
		l.reports[attempt] = job.Report{}
	}
}

func (l *link) serve(conn *net.UnixConn) {
	ctx, hangUp := context.WithCancel(context.Background())
	var sender sync.WaitGroup
	sender.Go(func() { l.send(ctx, conn) })
	decoder := json.NewDecoder(conn)
	for {
		var message wire.ToRunner
		if decoder.Decode(&message) != nil {
			break
		}
		if message.Assignment != nil {
			l.acknowledge(message.Assignment.Attempt)
		}
		l.messages <- message
	}
	hangUp()
	_ = conn.Close()
	sender.Wait()
}

func (l *link) send(ctx context.Context, conn *net.UnixConn) {
	encoder, sent := json.NewEncoder(conn), map[int]int64{}
	for {
		l.mu.Lock()
		unsent := maps.Clone(l.reports)
		l.mu.Unlock()
		for attempt, report := range unsent {
			if sequence, ever := sent[attempt]; ever && sequence == report.Sequence {
				delete(unsent, attempt)
			}
			sent[attempt] = report.Sequence
		}
		if encoder.Encode(wire.FromRunner{Protocol: wire.RunnerProtocol, Reports: unsent}) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-l.news:
		}
	}
}
