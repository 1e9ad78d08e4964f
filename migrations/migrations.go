// Package migrations holds the database's schema, as steps that only go forward.
//
// A step is one transaction, and its last statement clears golang-migrate's dirty
// flag. So a flag that is still set means that the step was rolled back, and a
// server that was killed while migrating needs no repair by hand.
package migrations

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	driver "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

//go:embed *.up.sql
var steps embed.FS

// Held across the repair too, which golang-migrate's own lock would not be.
const lockKey = 0x72616e6b_0000

// Newer is the version of a schema that this release does not know.
type Newer int

func (n Newer) Error() string {
	return fmt.Sprintf("the database has schema %d, from a newer Rankyard, and this one knows up to %d; run that release", int(n), Newest())
}

// Apply brings the database up to date. Replicas may call it together.
func Apply(ctx context.Context, config *pgx.ConnConfig) error {
	lock, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer lock.Close(ctx)
	if _, err := lock.Exec(ctx, `SELECT pg_advisory_lock($1)`, lockKey); err != nil {
		return err
	}
	source, err := iofs.New(steps, ".")
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*config)
	defer db.Close()
	target, err := driver.WithInstance(db, &driver.Config{})
	if err != nil {
		return err
	}
	defer target.Close()
	migrator, err := migrate.NewWithInstance("iofs", source, "pgx5", target)
	if err != nil {
		return err
	}
	return migrateUp(migrator)
}

func migrateUp(migrator *migrate.Migrate) error {
	if version, dirty, _ := migrator.Version(); dirty {
		if err := migrator.Force(cmp.Or(int(version)-1, database.NilVersion)); err != nil {
			return err
		}
	}
	err := migrator.Up()
	if errors.Is(err, fs.ErrNotExist) {
		version, _, _ := migrator.Version()
		return Newer(version)
	}
	if errors.Is(err, migrate.ErrNoChange) {
		return nil
	}
	return err
}
