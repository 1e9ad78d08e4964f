// Package store keeps the cluster's state in Postgres, with one file for each table.
// A change commits together with its events and with the notices that wake whoever
// has to act on it.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/migrations"
)

var (
	// ErrNotFound means that there is no such row.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the change does not fit the present state.
	ErrConflict = errors.New("conflict")
)

// Keys of Postgres's advisory locks.
const (
	leaderLock  = 0x72616e6b_0001
	eventsLock  = 0x72616e6b_0002
	tokensLock  = 0x72616e6b_0003
	outboxLock  = 0x72616e6b_0004
	recordsLock = 0x72616e6b_0006
)

// Store is a connection to the cluster's database.
type Store struct {
	pool    *pgxpool.Pool
	notices notices
	stop    context.CancelFunc
	stopped sync.WaitGroup

	// What every node does, often at the same moment.
	arrivals   grouped[arrival, bool]
	departures grouped[departure, struct{}]
	wishes     grouped[string, wire.Desired]
	reports    grouped[nodeReport, struct{}]
	logs       grouped[nodeLogs, wire.Stored]
}

// Open connects to a database and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = max(config.MaxConns, 16)
	config.MinConns = max(config.MinConns, 3) // so that a submission never waits for a handshake
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// A replica that vanishes in a transaction would hold its locks, and every other replica, for hours.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '6s'`)
		return err
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	// The planner overrates subqueries, and would spend longer compiling them than running them.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET jit = off`)
		return err
	}
	if err := migrations.Apply(ctx, config.ConnConfig); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		stop()
		return nil, err
	}
	s := &Store{pool: pool, stop: stop}
	s.stopped.Go(func() { s.listen(ctx) })
	s.startGroups(ctx)
	return s, nil
}

func (s *Store) startGroups(ctx context.Context) {
	const awaited, patient = 100 * time.Millisecond, 500 * time.Millisecond // by whether a launch waits for it
	s.arrivals.start(ctx, &s.stopped, s.connectNodes, awaited)
	s.departures.start(ctx, &s.stopped, s.disconnectNodes, awaited)
	s.wishes.start(ctx, &s.stopped, s.desiredOf, awaited)
	s.reports.start(ctx, &s.stopped, s.saveReports, awaited)
	s.logs.share = nodeLogs.share
	s.logs.start(ctx, &s.stopped, s.appendLogs, patient)
}

// Close ends all connections.
func (s *Store) Close() {
	s.stop()
	s.stopped.Wait()
	s.pool.Close()
}

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Database is what Postgres says of itself.
type Database struct {
	Version string
	Time    time.Time
}

// Describe asks Postgres about itself.
func (s *Store) Describe(ctx context.Context) (Database, error) {
	return queryOne(ctx, s.pool, pgx.RowToStructByPos[Database], `SELECT current_setting('server_version'), clock_timestamp()`)
}

// Unavailable reports whether err says that the database is away, and not that a query was wrong.
func Unavailable(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		class := refusal.Code[:2]
		return class == "08" || class == "53" || class == "57" // connection, resources, shutdown
	}
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[net.Error](err)
	return unreachable || broken || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF)
}

// database is the pool, the leader's connection, or a transaction.
type database interface {
	Begin(ctx context.Context) (pgx.Tx, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func queryAll[T any](ctx context.Context, db database, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

func queryOne[T any](ctx context.Context, db database, scan pgx.RowToFunc[T], sql string, args ...any) (T, error) {
	found, err := queryAll(ctx, db, scan, sql, args...)
	if len(found) == 0 {
		return *new(T), cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

// snapshot is for reads that must all be as of one moment.
var snapshot = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// column returns one value of each row, as an array for unnest.
func column[Row, Value any](rows []Row, of func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return values
}

// A query with optional filters, or with arrays of any length, is planned for its
// arguments each time, since no one plan suits all of them.
const planAfresh = pgx.QueryExecModeCacheDescribe

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// containing returns the LIKE pattern for a text anywhere, or "" for none.
func containing(text string) string {
	if text == "" {
		return ""
	}
	return "%" + likeEscapes.Replace(text) + "%"
}
