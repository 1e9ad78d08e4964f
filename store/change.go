package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/words"
)

// change is a transaction, with what it will announce when it commits.
type change struct {
	pgx.Tx
	events  []Event
	nodes   []string // whose desired state it alters
	topics  []Topic
	tallies []Tally
}

func (c *change) emit(event Event)        { c.events = append(c.events, event) }
func (c *change) command(nodes ...string) { c.nodes = append(c.nodes, nodes...) }
func (c *change) wake(topic Topic)        { c.topics = append(c.topics, topic) }

// transact runs work in a transaction. Every change takes its locks in one order:
// its own rows (spools before placements, each by their key), then nodes by name, then the events' lock, then tallies.
func transact(ctx context.Context, db database, work func(*change) error) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		c := &change{Tx: tx}
		if err := work(c); err != nil {
			return err
		}
		return c.announce(ctx)
	})
}

func (c *change) announce(ctx context.Context) error {
	var batch pgx.Batch
	if len(c.nodes) > 0 {
		batch.Queue(`UPDATE nodes SET revision = revision + 1 WHERE name IN (`+lockNodes+`)`, c.nodes)
		for _, name := range c.nodes {
			c.wake(TopicNode(name))
		}
	}
	if len(c.events) > 0 || len(c.tallies) > 0 {
		// Held until the commit, so that a reader who has seen an id has seen all lower ones.
		batch.Queue(`SELECT pg_advisory_xact_lock($1)`, eventsLock)
		c.wake(TopicEvents)
	}
	for _, e := range c.events {
		batch.Queue(`INSERT INTO events (type, job_id, node, message) VALUES ($1, nullif($2, ''), nullif($3, ''), $4)`,
			e.Type, e.Job, e.Node, words.Storable(e.Message))
		c.count(TalliedEvents, e.Type)
	}
	c.queueTallies(&batch)
	if len(c.topics) > 0 {
		batch.Queue(`SELECT pg_notify($1, topic) FROM unnest($2::text[]) topic`, noticeChannel, c.topics)
	}
	return c.SendBatch(ctx, &batch).Close()
}
