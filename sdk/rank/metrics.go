package rank

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const (
	maxMetricNameBytes = 256
	maxMetrics         = 1000
	maxBacklogBytes    = 16 << 20
	flushPatience      = 10 * time.Second
)

// Log stores numbers for a step, and never waits. NaN and infinity are kept.
// Close the session before the program exits, or the last ones may be lost.
func (s *Session) Log(step int64, values map[string]float64) error {
	if len(values) > maxMetrics {
		return fmt.Errorf("one call logs at most %d numbers, not %d", maxMetrics, len(values))
	}
	for name := range values {
		if name == "" || len(name) > maxMetricNameBytes {
			return fmt.Errorf("a metric's name has 1 to %d bytes: %q", maxMetricNameBytes, name)
		}
	}
	return s.metrics.add(s.pool, protocol.Metrics{Step: step, Values: values}.Append(nil))
}

// metrics sends from a goroutine, which runs while there is a backlog.
type metrics struct {
	connection *connection // the goroutine's; always the same, which keeps the steps in order

	mu      sync.Mutex // guards the rest
	backlog []byte     // frames
	sending chan struct{}
	err     error // after which nothing more is sent
	closed  bool
}

func (m *metrics) add(p *pool, body []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return ErrClosed
	case m.err != nil:
		return m.err
	case len(m.backlog) > maxBacklogBytes:
		return errors.New("the metrics were dropped, since the runner is not taking them")
	}
	if m.backlog = protocol.AppendFrame(m.backlog, protocol.KindMetrics, body); m.sending == nil {
		m.sending = make(chan struct{})
		go m.send(p)
	}
	return nil
}

func (m *metrics) send(p *pool) {
	var err error
	if m.connection == nil {
		m.connection, err = p.borrow(context.Background())
	}
	for frames := m.next(err); frames != nil; frames = m.next(err) {
		if _, err = m.connection.socket.Write(frames); err != nil {
			err = p.explain(err)
		}
	}
}

// next takes the backlog, or else returns nil to end the goroutine.
func (m *metrics) next(err error) (frames []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if frames, m.backlog, m.err = m.backlog, nil, err; frames == nil || err != nil {
		close(m.sending)
		m.sending = nil
		return nil
	}
	return frames
}

func (m *metrics) flush(p *pool) error {
	m.mu.Lock()
	sending, closed := m.sending, m.closed
	m.closed = true
	m.mu.Unlock()
	if closed {
		return nil
	}
	if sending != nil {
		select {
		case <-sending:
		case <-time.After(flushPatience):
			return failuref(protocol.Timeout, "the runner has not taken the last metrics after %s", flushPatience)
		}
	}
	if m.connection != nil {
		p.discard(m.connection)
	}
	return m.err
}
