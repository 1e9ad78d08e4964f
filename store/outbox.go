package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
)

// SwitchWebhookOn lets the outbox begin at the present, if it never has or if the cluster has run
// for over an hour without it. Time in which no server ran has no events, so nothing is lost by that.
func (s *Store) SwitchWebhookOn(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		INSERT INTO webhook_cursor AS c (event_id) SELECT coalesce(max(id), 0) FROM events
		ON CONFLICT (only_row) DO UPDATE SET event_id = excluded.event_id
		WHERE (SELECT at FROM events WHERE id = excluded.event_id) - (SELECT at FROM events WHERE id > c.event_id ORDER BY id LIMIT 1)
			> interval '1 hour'`)
	return err
}

// Outbox holds what the webhook has yet to deliver. Like a Leader, it writes on the connection that has its lock.
type Outbox struct{ conn *pgx.Conn }

// HoldOutbox waits until no other replica holds the outbox, and holds it while work runs.
func (s *Store) HoldOutbox(ctx context.Context, work func(*Outbox) error) error {
	return s.withLock(ctx, outboxLock, func(conn *pgx.Conn) error { return work(&Outbox{conn}) })
}

// News is an event of a user's job.
type News struct {
	EventID               int64
	At                    time.Time
	Type, Message         string
	JobID, JobName, Owner string
	Labels                map[string]string
	Failure               *job.Failure // of the job's latest attempt
}

// Collect takes in the next events of the given types, and reports whether more may follow.
func (o *Outbox) Collect(ctx context.Context, types []string, bodyOf func(News) ([]byte, error)) (more bool, err error) {
	const batchSize = 1000
	var after, last int64
	var count int
	err = o.conn.QueryRow(ctx, `
		SELECT event_id, coalesce(max(id), 0), count(id) FROM webhook_cursor
		LEFT JOIN LATERAL (SELECT id FROM events WHERE id > event_id ORDER BY id LIMIT $1) unseen ON true
		GROUP BY event_id`, batchSize).Scan(&after, &last, &count)
	if err != nil || count == 0 {
		return false, err
	}
	all, err := queryAll(ctx, o.conn, pgx.RowToStructByPos[News], `
		SELECT e.id, e.at, e.type, e.message, j.id, j.name, j.owner, j.labels,
			(SELECT failure FROM attempts WHERE job_id = j.id ORDER BY number DESC LIMIT 1)
		FROM events e JOIN jobs j ON j.id = e.job_id
		WHERE e.id > $1 AND e.id <= $2 AND e.type = ANY($3) AND j.spec ->> 'builtin' IS DISTINCT FROM 'true'`, planAfresh, after, last, types)
	if err != nil {
		return false, err
	}
	var batch pgx.Batch // which is one transaction
	for _, news := range all {
		body, err := bodyOf(news)
		if err != nil {
			return false, err
		}
		batch.Queue(`INSERT INTO webhook_deliveries (event_id, job_id, body) VALUES ($1, $2, $3)`, news.EventID, news.JobID, body)
	}
	batch.Queue(`UPDATE webhook_cursor SET event_id = greatest(event_id, $1)`, last)
	return count == batchSize, o.conn.SendBatch(ctx, &batch).Close()
}

// Delivery is one message on its way.
type Delivery struct {
	EventID  int64
	JobID    string
	Body     []byte
	Failures int
	DueIn    time.Duration
}

// Next returns the delivery that is due soonest, or ErrNotFound.
func (o *Outbox) Next(ctx context.Context) (Delivery, error) {
	return queryOne(ctx, o.conn, pgx.RowToStructByPos[Delivery],
		`SELECT event_id, job_id, body, failures, due_at - now() FROM webhook_deliveries ORDER BY due_at, event_id LIMIT 1`)
}

// Outcome is how a try of a delivery has ended.
type Outcome string

// The outcomes.
const (
	Delivered Outcome = "delivered"
	Postponed Outcome = "postponed"
	Dropped   Outcome = "dropped"
)

// Settle records a try. A delivery that is Postponed is due again after the pause.
func (o *Outbox) Settle(ctx context.Context, d Delivery, outcome Outcome, pause time.Duration) error {
	return transact(ctx, o.conn, func(c *change) (err error) {
		c.count(TalliedDeliveries, string(outcome))
		if outcome == Postponed {
			_, err = c.Exec(ctx, `UPDATE webhook_deliveries SET failures = failures + 1, due_at = now() + $2 WHERE event_id = $1`, d.EventID, pause)
		} else {
			_, err = c.Exec(ctx, `DELETE FROM webhook_deliveries WHERE event_id = $1`, d.EventID)
		}
		return err
	})
}
