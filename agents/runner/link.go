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
	answers  chan wire.Answer
	news     wake.Signal

	mu        sync.Mutex // guards the rest
	reports   map[int]job.Report
	questions []*question
}

// question is a path that the server is being asked about.
type question struct {
	path   string
	answer chan wire.Whereabouts
}

func serveAgents(listener *net.UnixListener) *link {
	l := &link{messages: make(chan wire.ToRunner), answers: make(chan wire.Answer), news: wake.New(), reports: map[int]job.Report{}}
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

func (l *link) locate(ctx context.Context, path string) (wire.Whereabouts, error) {
	asked := &question{path, make(chan wire.Whereabouts, 1)}
	l.mu.Lock()
	l.questions = append(l.questions, asked)
	l.mu.Unlock()
	l.news.Raise()
	select {
	case answer := <-asked.answer:
		if answer.Error != "" {
			return answer, errors.New(answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return wire.Whereabouts{}, context.Cause(ctx) // the answer, when it comes, removes the question
	}
}

func (l *link) answer(whereabouts wire.Whereabouts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.questions = slices.DeleteFunc(l.questions, func(q *question) bool {
		if q.path == whereabouts.Path {
			q.answer <- whereabouts
		}
		return q.path == whereabouts.Path
	})
}

// reply gives up if no agent comes for the answer while the server still waits.
func (l *link) reply(answer wire.Answer, patience time.Duration) {
	select {
	case l.answers <- answer:
	case <-time.After(patience):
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
		if message.Whereabouts != nil {
			l.answer(*message.Whereabouts)
		}
		l.messages <- message
	}
	hangUp()
	_ = conn.Close()
	sender.Wait()
}

func (l *link) send(ctx context.Context, conn *net.UnixConn) {
	encoder, sent := json.NewEncoder(conn), map[int]int64{}
	var asked []*question
	for {
		l.mu.Lock()
		unsent, questions := maps.Clone(l.reports), slices.Clone(l.questions)
		l.mu.Unlock()
		var paths []string
		for _, q := range questions {
			if !slices.Contains(asked, q) {
				paths = append(paths, q.path)
			}
		}
		asked = questions
		for attempt, report := range unsent {
			if sequence, ever := sent[attempt]; ever && sequence == report.Sequence {
				delete(unsent, attempt)
			}
			sent[attempt] = report.Sequence
		}
		if encoder.Encode(wire.FromRunner{Protocol: wire.RunnerProtocol, Program: Program(), Reports: unsent, Locate: paths}) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-l.news:
		case answer := <-l.answers:
			if encoder.Encode(wire.FromRunner{Protocol: wire.RunnerProtocol, Answer: &answer}) != nil {
				return
			}
		}
	}
}
