package doctor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rankyard/rankyard/migrations"
	"github.com/rankyard/rankyard/store/localpg"
)

const oldestPostgres = 15

// checkPrivatePostgres starts one as the local cluster would, and throws it away.
func checkPrivatePostgres(ctx context.Context) Finding {
	failed := func(err error) Finding {
		return Database.found(Failed, "%v", err).remedy("the local cluster needs that; to use another cluster instead: rankyard login URL")
	}
	dir, err := os.MkdirTemp("", "rankyard-doctor-")
	if err != nil {
		return failed(err)
	}
	defer os.RemoveAll(dir)
	postgres, err := localpg.In(dir)
	if err != nil {
		return failed(err)
	}
	defer postgres.Stop(context.WithoutCancel(ctx)) //nolint:errcheck // its data is thrown away
	if err := postgres.Start(ctx); err != nil {
		return failed(err)
	}
	url, err := postgres.URL()
	if err != nil {
		return failed(err)
	}
	return checkDatabase(ctx, url)
}

// checkDatabase says whether a server could use a database, which it does not change.
func checkDatabase(ctx context.Context, url string) Finding {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	failed := func(err error) Finding {
		return Database.found(Failed, "%v", err).remedy("check the URL, that Postgres runs, and that its pg_hba.conf admits this machine")
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return failed(err)
	}
	defer conn.Close(ctx)
	var (
		version, role                 string
		major, schema                 int
		readOnly, mayCreate, migrated bool
	)
	err = conn.QueryRow(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('server_version_num')::int / 10000,
			quote_ident(current_user), current_setting('transaction_read_only')::bool,
			coalesce(has_schema_privilege(current_schema(), 'CREATE'), false), to_regclass('schema_migrations') IS NOT NULL`,
	).Scan(&version, &major, &role, &readOnly, &mayCreate, &migrated)
	if err == nil && migrated && mayCreate {
		err = conn.QueryRow(ctx, `SELECT version FROM schema_migrations`).Scan(&schema)
	}
	switch {
	case err != nil && !errors.Is(err, pgx.ErrNoRows):
		return failed(err)
	case major < oldestPostgres:
		return Database.found(Failed, "Postgres %s is too old", version).remedy("use Postgres %d or later", oldestPostgres)
	case readOnly:
		return Database.found(Failed, "the database is read-only").remedy("name the primary in the URL, not a standby")
	case !mayCreate:
		return Database.found(Failed, "%s may not create tables", role).remedy("as the database's owner: GRANT ALL ON SCHEMA public TO %s", role)
	case schema > migrations.Newest():
		return Database.found(Failed, "the database has schema %d, and this program knows only %d", schema, migrations.Newest()).
			remedy("run the newer release that wrote it")
	}
	return Database.found(OK, "Postgres %s is ready for a server", version)
}
