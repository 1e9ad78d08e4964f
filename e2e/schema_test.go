//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/migrations"
)

func TestReplicasMigrateOnceAndLeaveANewerSchemaAlone(t *testing.T) {
	u := newUser(t, nil)
	url := u.emptyDatabases("cluster")[0]
	args := []string{"server", "--listen", "127.0.0.1:0", "--database-url", url}
	awaitWaiting := func(kind string, count int) {
		testkit.Await(t, "servers to wait for a lock", func() bool {
			return u.sql(url, `SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = '`+kind+`'`) == fmt.Sprint(count)
		})
	}

	// A table that is being made under the same name holds the first server in the middle of a step.
	obstacle, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = obstacle.Exec(t.Context(), `BEGIN; CREATE TABLE folders ()`)
	require.NoError(t, err)
	first := u.start(args...)
	awaitWaiting("transactionid", 1)
	replicas := []*process{u.start(args...), u.start(args...), u.start(args...)}
	awaitWaiting("advisory", len(replicas))
	kill(t, first.Process.Pid)
	require.NoError(t, obstacle.Close(t.Context()))
	var printed string
	for _, replica := range replicas {
		replica.awaitOutput("msg=serving")
	}
	assert.Equal(t, fmt.Sprint(migrations.Newest(), "|f"), u.sql(url, `SELECT version, dirty FROM schema_migrations`))

	u.sql(url, `UPDATE schema_migrations SET version = version + 1`)
	refusal := fmt.Sprintf("the database has schema %d, from a newer Rankyard", migrations.Newest()+1)
	for _, replica := range replicas {
		r := replica.wait()
		printed += r.stdout
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.stderr, refusal)
	}
	assert.Equal(t, 1, strings.Count(printed, "--token ry_"))
	assert.Contains(t, u.fails(args...), refusal)
	assert.Equal(t, fmt.Sprint(migrations.Newest()+1, "|f"), u.sql(url, `SELECT version, dirty FROM schema_migrations`))
}
