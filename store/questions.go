package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/agents/wire"
)

// How often an asker looks whether the agent is still there. It also covers a lost notice.
const questionPoll = 250 * time.Millisecond

// Ask puts a question to a job's runner on a node, through whichever replica holds that
// agent's websocket, and returns the answer's payload. An error of the node's is a *wire.Fault.
func (s *Store) Ask(ctx context.Context, node string, question wire.Question) (json.RawMessage, error) {
	if len(question.Payload) > wire.MaxPayloadBytes {
		return nil, wire.Faultf(wire.FaultInvalid, "the question is too large")
	}
	question.ID = rand.Text()
	answered, unsubscribe := s.Subscribe(topicAnswer(question.ID))
	defer unsubscribe()
	defer s.withdraw(ctx, question.ID)
	away := wire.Faultf(wire.FaultAway, "its agent is not connected")
	connection, err := queryOne(ctx, s.pool, pgx.RowTo[string], `
		INSERT INTO questions (id, connection, question, expires_at)
		SELECT $1, connection, $3, now() + $4 FROM nodes n WHERE name = $2 AND `+nodeState+` = 'ready'
		RETURNING connection`, question.ID, node, question, question.Patience())
	if errors.Is(err, ErrNotFound) {
		return nil, away
	} else if err != nil {
		return nil, err
	}
	for {
		var encoded []byte
		var connected, expired bool
		err := s.pool.QueryRow(ctx, `
			SELECT answer, EXISTS (SELECT FROM nodes n WHERE name = $2 AND connection = q.connection AND `+nodeState+` = 'ready'),
				expires_at < now(), CASE WHEN question IS NOT NULL THEN pg_notify($3, $4) END
			FROM questions q WHERE id = $1`, question.ID, node, noticeChannel, TopicQuestions(connection),
		).Scan(&encoded, &connected, &expired, nil)
		switch {
		case encoded != nil:
			return payloadOf(encoded)
		case expired || errors.Is(err, pgx.ErrNoRows):
			return nil, wire.Faultf(wire.FaultAway, "it did not answer within %s", question.Patience())
		case err != nil:
			return nil, err
		case !connected:
			return nil, away
		case !answered.Wait(ctx, questionPoll):
			return nil, ctx.Err()
		}
	}
}

func payloadOf(encoded []byte) (json.RawMessage, error) {
	var answer wire.Answer
	if err := json.Unmarshal(encoded, &answer); err != nil || answer.Fault == nil {
		return answer.Payload, err
	}
	return nil, answer.Fault
}

func (s *Store) withdraw(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = s.pool.Exec(ctx, `DELETE FROM questions WHERE id = $1`, id) // otherwise the leader does
}

// TakeQuestions returns the questions that are yet to go out on a connection, each only once.
func (s *Store) TakeQuestions(ctx context.Context, connection string) ([]wire.Question, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[wire.Question], `
		WITH waiting AS (SELECT id, question FROM questions WHERE connection = $1 AND question IS NOT NULL FOR UPDATE)
		UPDATE questions SET question = NULL FROM waiting WHERE questions.id = waiting.id RETURNING waiting.question`, connection)
}

// SaveAnswer hands an answer to its asker, if that still waits, and asked on this connection.
func (s *Store) SaveAnswer(ctx context.Context, connection string, answer wire.Answer) error {
	encoded, err := json.Marshal(answer)
	if err == nil {
		_, err = s.pool.Exec(ctx, `
			WITH saved AS (UPDATE questions SET answer = $3 WHERE id = $1 AND connection = $2 RETURNING id)
			SELECT pg_notify($4, $5) FROM saved`, answer.ID, connection, encoded, noticeChannel, topicAnswer(answer.ID))
	}
	return err
}

// DropExpiredQuestions removes what a replica that died has left behind.
func (l *Leader) DropExpiredQuestions(ctx context.Context) error {
	_, err := l.conn.Exec(ctx, `DELETE FROM questions WHERE id IN (SELECT id FROM questions WHERE expires_at < now() FOR UPDATE SKIP LOCKED)`)
	return err
}

// NodesToAsk returns the nodes of an attempt, those that were heard last first.
func (s *Store) NodesToAsk(ctx context.Context, key wire.Key) ([]string, error) {
	return queryAll(ctx, s.pool, pgx.RowTo[string], `
		SELECT node FROM placements p JOIN nodes n ON n.name = p.node WHERE job_id = $1 AND attempt = $2
		ORDER BY `+nodeState+` = 'ready' DESC, last_seen_at DESC, node`, key.Job, key.Attempt)
}
