package serverdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/migrations"
	"github.com/rankyard/rankyard/store/localpg"
)

// Backup writes a dump of the private Postgres, whether or not the server is running.
func (d Dir) Backup(ctx context.Context, to io.Writer) error {
	missing := fmt.Errorf("%s has no private Postgres; --dir names another folder, and --local the local cluster's", d)
	if _, err := os.Stat(d.postgresPath()); err != nil {
		return missing
	}
	postgres, err := d.Postgres()
	switch {
	case err != nil:
		return err
	case !postgres.Exists():
		return missing
	case postgres.PID() != 0:
		return postgres.Dump(ctx, to)
	}
	release, err := pidlock.Acquire(ctx, string(d), 0)
	if err != nil {
		return err
	}
	defer release()
	return whileRunning(ctx, postgres, func() error { return postgres.Dump(ctx, to) })
}

// Restore builds a new private Postgres from a dump, and only then puts it in the place of the
// old one. It returns where that has been moved, if there was one; it need not be in working order.
func (d Dir) Restore(ctx context.Context, from io.Reader) (setAside string, err error) {
	release, err := pidlock.Acquire(ctx, string(d), 0)
	if err != nil {
		return "", fmt.Errorf("%w; the server must be stopped first", err)
	}
	defer release()
	draft := d.postgresPath() + ".restoring"
	if err := discard(ctx, draft); err != nil { // of a restore that was killed
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := build(ctx, draft, from); err != nil {
		return "", fmt.Errorf("nothing was restored, and nothing has changed: %w", err)
	}
	if _, err := os.Stat(d.postgresPath()); err == nil {
		setAside = d.postgresPath() + time.Now().UTC().Format(".until-20060102-150405.000")
		if err := stop(ctx, d.postgresPath()); err != nil { // it outlives a killed server
			return "", err
		}
		if err := os.Rename(d.postgresPath(), setAside); err != nil {
			return "", err
		}
	}
	return setAside, os.Rename(draft, d.postgresPath())
}

func build(ctx context.Context, folder string, dump io.Reader) error {
	postgres, err := localpg.In(folder)
	if err != nil {
		return err
	}
	return whileRunning(ctx, postgres, func() error {
		if err := postgres.Load(ctx, dump); err != nil {
			return err
		}
		url, err := postgres.URL()
		if err != nil {
			return err
		}
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var version int
		if err := conn.QueryRow(ctx, `SELECT version FROM schema_migrations, provenance`).Scan(&version); err != nil {
			return fmt.Errorf("it is not a back-up of Rankyard's database: %w", err)
		}
		if version > migrations.Newest() {
			return migrations.Newer(version)
		}
		_, err = conn.Exec(ctx, `ANALYZE`) // a dump need not have what the planner goes by
		return err
	})
}

func whileRunning(ctx context.Context, postgres localpg.Postgres, work func() error) error {
	err := postgres.Start(ctx)
	if err == nil {
		err = work()
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	return errors.Join(err, postgres.Stop(stopping))
}

func stop(ctx context.Context, folder string) error {
	postgres, err := localpg.In(folder)
	if err != nil {
		return err
	}
	return postgres.Stop(ctx)
}

func discard(ctx context.Context, folder string) error {
	if err := stop(ctx, folder); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}
