// Package storetest gives each test a database of its own in a real Postgres.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/migrations"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/store/localpg"
)

const migrated = "migrated"

var serverURL string

// Run runs a package's tests with a Postgres beside them, and returns their exit code.
func Run(m *testing.M) int {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "rankyard-test-")
	if err != nil {
		log.Print(err)
		return 1
	}
	defer os.RemoveAll(dir)
	postgres, err := localpg.In(dir)
	if err == nil {
		defer postgres.Stop(ctx) //nolint:errcheck // the tests are over
		err = prepare(ctx, postgres)
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	return m.Run()
}

func prepare(ctx context.Context, postgres localpg.Postgres) (err error) {
	if err := postgres.Start(ctx); err != nil {
		return err
	}
	if serverURL, err = postgres.URL(); err != nil {
		return err
	}
	url, createErr := create(ctx, migrated, "template0")
	config, err := pgx.ParseConfig(url)
	if err := errors.Join(createErr, err); err != nil {
		return err
	}
	return migrations.Apply(ctx, config)
}

func create(ctx context.Context, name, template string) (url string, err error) {
	conn, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE "+template)
	return strings.Replace(serverURL, "/postgres?", "/"+name+"?", 1), err
}

func clone(t *testing.T, template string) string {
	url, err := create(t.Context(), "t"+strings.ToLower(rand.Text()), template)
	require.NoError(t, err)
	return url
}

// URL returns a new database that has the schema.
func URL(t *testing.T) string { return clone(t, migrated) }

// EmptyURL returns a new database that has nothing.
func EmptyURL(t *testing.T) string { return clone(t, "template0") }

// Open returns a store that is closed when the test ends.
func Open(t *testing.T, url string) *store.Store {
	s, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// Connect returns a plain connection, for looking behind the store's back.
func Connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
