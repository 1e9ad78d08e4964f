package store

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/wake"
)

const noticeChannel = "rankyard"

// Topic is something that a replica can wait for a change in.
type Topic string

// The topics that there is one of.
const (
	TopicWorker      Topic = "worker"
	TopicEvents      Topic = "events"
	TopicRevocations Topic = "revocations"
)

// TopicNode is a node's desired state.
func TopicNode(name string) Topic { return Topic("node " + name) }

// TopicLog is a job's log growing, or coming to its end.
func TopicLog(jobID string) Topic { return Topic("log " + jobID) }

// TopicQuestions is a question waiting to go out on an agent's connection.
func TopicQuestions(connection string) Topic { return Topic("questions " + connection) }

func topicAnswer(questionID string) Topic { return Topic("answer " + questionID) }

type notices struct {
	mu          sync.Mutex // guards subscribers
	subscribers map[Topic]map[wake.Signal]bool
}

// Subscribe returns a signal that is raised after a change in the topic, made by
// any replica. A notice can be lost, so subscribers also poll, slowly.
func (s *Store) Subscribe(topic Topic) (signal wake.Signal, unsubscribe func()) {
	n, signal := &s.notices, wake.New()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.subscribers == nil {
		n.subscribers = map[Topic]map[wake.Signal]bool{}
	}
	if n.subscribers[topic] == nil {
		n.subscribers[topic] = map[wake.Signal]bool{}
	}
	n.subscribers[topic][signal] = true
	return signal, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if delete(n.subscribers[topic], signal); len(n.subscribers[topic]) == 0 {
			delete(n.subscribers, topic)
		}
	}
}

func (n *notices) raise(topic Topic) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for signal := range n.subscribers[topic] {
		signal.Raise()
	}
}

func (n *notices) raiseAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, signals := range n.subscribers {
		for signal := range signals {
			signal.Raise()
		}
	}
}

func (s *Store) listen(ctx context.Context) {
	for {
		// The worker reports that the database is away; here it only means trying again.
		_ = s.withOwnConnection(ctx, func(conn *pgx.Conn) error { return s.relay(ctx, conn) })
		if ctx.Err() != nil {
			return
		}
		s.pool.Reset() // its connections broke too, and each would fail one request
		wake.Sleep(ctx, 200*time.Millisecond)
	}
}

func (s *Store) relay(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, "LISTEN "+noticeChannel); err != nil {
		return err
	}
	s.notices.raiseAll() // for what changed while nobody listened
	for {
		notice, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		s.notices.raise(Topic(notice.Payload))
	}
}

func (s *Store) withOwnConnection(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := s.pool.Config().AfterConnect(ctx, conn); err != nil {
		return err
	}
	return use(conn)
}
