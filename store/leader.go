package store

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// Leader makes the changes that only one replica may make. It makes them on the
// connection that holds the leader's lock, so a deposed leader cannot make any.
type Leader struct{ conn *pgx.Conn }

// Lead waits until this replica is the leader, and stays it while work runs, unless
// it says nothing to Postgres for longer than patience. 0 is no limit.
func (s *Store) Lead(ctx context.Context, patience time.Duration, work func(*Leader) error) error {
	return s.withOwnConnection(ctx, func(conn *pgx.Conn) error {
		// The kernel of a replica that is frozen still answers keep-alives.
		_, err := conn.Exec(ctx, `
			SELECT set_config(name, $1, false) FROM unnest('{idle_session_timeout, idle_in_transaction_session_timeout, tcp_user_timeout}'::text[]) name`,
			strconv.FormatInt(patience.Milliseconds(), 10))
		if err == nil {
			err = awaitLock(ctx, conn, leaderLock)
		}
		if err != nil {
			return err
		}
		return work(&Leader{conn})
	})
}

// withLock waits for an advisory lock, and gives work the connection that holds it.
func (s *Store) withLock(ctx context.Context, lock int64, work func(*pgx.Conn) error) error {
	return s.withOwnConnection(ctx, func(conn *pgx.Conn) error {
		if err := awaitLock(ctx, conn, lock); err != nil {
			return err
		}
		return work(conn)
	})
}

func awaitLock(ctx context.Context, conn *pgx.Conn, lock int64) error {
	// Postgres frees the lock of a holder whose machine vanished only when it notices.
	_, err := conn.Exec(ctx, `SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3`)
	if err == nil {
		_, err = conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, lock)
	}
	return err
}

// Cluster is all that the leader decides from, as of one moment.
type Cluster struct {
	Now   time.Time
	Nodes []node.Node
	Jobs  []job.Job // those that have not ended, with only the attempts that still matter
}

// Cluster reads the present state.
func (l *Leader) Cluster(ctx context.Context) (cluster Cluster, err error) {
	snapshot := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err = pgx.BeginTxFunc(ctx, l.conn, snapshot, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT now()`).Scan(&cluster.Now); err != nil {
			return err
		}
		if cluster.Nodes, err = listNodes(ctx, tx, NodeFilter{}); err != nil {
			return err
		}
		cluster.Jobs, err = activeJobs(ctx, tx)
		return err
	})
	return cluster, err
}
