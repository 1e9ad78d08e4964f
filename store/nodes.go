package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/node"
)

// A replica that is killed leaves its connections' ids behind, so they count only while fresh.
const nodeState = `CASE WHEN n.lost THEN 'lost'
	WHEN n.connection IS NOT NULL AND n.last_seen_at > now() - interval '10 seconds' THEN 'ready'
	ELSE 'disconnected' END`

// Slots are held while any process is left, and until the whole attempt has ended:
// a restart would otherwise lose the first node that it leaves to the queue.
const holdsSlots = `(NOT p.vacated OR a.phase <> 'ended' AND p.loss IS NULL)`

// lockNodes is the SQL that locks the nodes named in $1, in the order that all changes keep.
const lockNodes = `SELECT name FROM nodes WHERE name = ANY($1) ORDER BY name FOR NO KEY UPDATE`

// NodeFilter selects nodes. Its zero fields select all.
type NodeFilter struct {
	State node.State
	Name  string
	After string // a node's name
	Limit int
}

// Nodes lists nodes by name.
func (s *Store) Nodes(ctx context.Context, f NodeFilter) ([]node.Node, error) {
	nodes, err := listNodes(ctx, s.pool, f)
	if err != nil {
		return nil, err
	}
	return nodes, s.addLoads(ctx, nodes)
}

func listNodes(ctx context.Context, db database, f NodeFilter) ([]node.Node, error) {
	return queryAll(ctx, db, func(row pgx.CollectableRow) (n node.Node, err error) {
		err = row.Scan(&n.Name, &n.State, decodedFacts.into(&n.Facts), &n.ConnectedAt, &n.LastSeenAt, &n.Restriction, &n.Strikes, decodedHolds.into(&n.Holds))
		return n, err
	}, `
		SELECT name, `+nodeState+`, facts, connected_at, last_seen_at, restriction, strikes, (
			SELECT json_agg(json_build_object('job', p.job_id, 'slots', slots, 'gpus', gpus, 'stale', loss IS NOT NULL) ORDER BY p.job_id)
			FROM placements p JOIN attempts a ON a.job_id = p.job_id AND a.number = p.attempt
			WHERE node = n.name AND desired AND `+holdsSlots+`)
		FROM nodes n WHERE NOT removed AND ($1 = '' OR `+nodeState+` = $1) AND name > $2 AND $4 IN ('', name) ORDER BY name LIMIT nullif($3, 0)`,
		f.State, f.After, f.Limit, f.Name)
}

// ConnectNode records that a node is on the given connection, in place of any other.
// It returns ErrConflict if another machine is connected under that name.
func (s *Store) ConnectNode(ctx context.Context, hello wire.Hello, connection string) error {
	admitted, err := s.arrivals.call(ctx, arrival{hello, connection})
	if err == nil && !admitted {
		return ErrConflict
	}
	return err
}

type arrival struct {
	wire.Hello
	connection string
}

func (s *Store) connectNodes(ctx context.Context, arrivals []arrival) (admitted []bool, err error) {
	admitted = make([]bool, len(arrivals))
	return admitted, transact(ctx, s.pool, func(c *change) error {
		var batch pgx.Batch
		batch.Queue(lockNodes, column(arrivals, func(a arrival) string { return a.Node }))
		for i, a := range arrivals {
			batch.Queue(`
				INSERT INTO nodes AS n (name, instance, facts, connection, files_address, files_key) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (name) DO UPDATE
				SET instance = $2, facts = $3, connection = $4, files_address = $5, files_key = $6,
					lost = false, connected_at = now(), last_seen_at = now()
				WHERE NOT n.removed AND (n.instance = $2 OR `+nodeState+` <> 'ready')`,
				a.Node, a.Instance, a.Facts, a.connection, a.FilesAddress, a.FilesKey,
			).Exec(func(result pgconn.CommandTag) error {
				if admitted[i] = result.RowsAffected() > 0; admitted[i] {
					c.emit(Event{Type: "node.ready", Node: a.Node, Message: a.Node + " has connected"})
					c.wake(TopicWorker)
				}
				return nil
			})
		}
		return c.SendBatch(ctx, &batch).Close()
	})
}

// SaveFacts replaces what a node has said of itself, unless it has connected anew meanwhile.
func (s *Store) SaveFacts(ctx context.Context, name, connection string, facts node.Facts) error {
	return transact(ctx, s.pool, func(c *change) error {
		_, err := c.Exec(ctx, `UPDATE nodes SET facts = $3 WHERE name = $1 AND connection = $2`, name, connection, facts)
		c.wake(TopicWorker)
		return err
	})
}

// DisconnectNode records the end of a connection, unless a newer one has replaced it.
func (s *Store) DisconnectNode(ctx context.Context, name, connection string) error {
	_, err := s.departures.call(ctx, departure{name, connection})
	return err
}

type departure struct{ node, connection string }

func (s *Store) disconnectNodes(ctx context.Context, departures []departure) ([]struct{}, error) {
	return nil, transact(ctx, s.pool, func(c *change) error {
		names, err := queryAll(ctx, c, pgx.RowTo[string], `
			UPDATE nodes SET connection = NULL WHERE name IN (`+lockNodes+`) AND connection = ANY($2) RETURNING name`, planAfresh,
			column(departures, func(d departure) string { return d.node }), column(departures, func(d departure) string { return d.connection }))
		for _, name := range names {
			c.emit(Event{Type: "node.disconnected", Node: name, Message: name + " has disconnected"})
			c.wake(TopicWorker)
		}
		return err
	})
}

// HeardFrom notes signs of life on connections. For each that is still its node's
// current one, it returns the revision of the node's desired state.
func (s *Store) HeardFrom(ctx context.Context, connections []string) (map[string]int64, error) {
	rows, err := s.pool.Query(ctx, `
		UPDATE nodes SET last_seen_at = now()
		WHERE name IN (SELECT name FROM nodes WHERE connection = ANY($1) ORDER BY name FOR NO KEY UPDATE)
		RETURNING connection, revision`, planAfresh, connections)
	if err != nil {
		return nil, err
	}
	revisions := map[string]int64{}
	var connection string
	var revision int64
	_, err = pgx.ForEachRow(rows, []any{&connection, &revision}, func() error {
		revisions[connection] = revision
		return nil
	})
	return revisions, err
}

// LoseNode gives a node up, unless it has been heard since n was read. Its jobs' peers may hear it still.
func (l *Leader) LoseNode(ctx context.Context, n node.Node, timeout time.Duration) error {
	err := transact(ctx, l.conn, func(c *change) error {
		_, err := queryOne(ctx, c, pgx.RowTo[bool], `
			UPDATE nodes SET lost = true, connection = NULL WHERE name = $1 AND last_seen_at = $2 RETURNING lost`, n.Name, n.LastSeenAt)
		c.emit(Event{Type: "node.lost", Node: n.Name, Message: fmt.Sprintf("%s was not heard from for %s", n.Name, timeout)})
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
