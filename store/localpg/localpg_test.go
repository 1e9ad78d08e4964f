package localpg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// privateHome is closed to all other users, as root's is.
func privateHome(t *testing.T) string {
	home := t.TempDir()
	require.NoError(t, os.Chmod(home, 0o700))
	return home
}

func started(t *testing.T, dir string) Postgres {
	p, err := In(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Stop(context.Background())) })
	require.NoError(t, p.Start(t.Context()))
	return p
}

func query(t *testing.T, p Postgres, sql string) (result string) {
	url, err := p.URL()
	require.NoError(t, err)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestDataSurvivesKillAndStop(t *testing.T) {
	p := started(t, filepath.Join(privateHome(t), "a home, with \"quotes\" and é", strings.Repeat("long", 40)))
	assert.Empty(t, query(t, p, "CREATE TABLE kept AS SELECT 'yes' AS it; SHOW listen_addresses"))
	socket, err := os.Stat(p.socketDir())
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), socket.Mode().Perm())

	pid := p.PID()
	require.NoError(t, p.Start(t.Context()))
	assert.Equal(t, pid, p.PID(), "a running instance is adopted")

	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	testkit.Await(t, "Postgres to die", func() bool { return p.PID() == 0 })
	// Its id has passed to a process that Postgres would take for itself, and that must be left alone.
	stranger := exec.Command("sleep", "600")
	if owner, _ := chooseAccount(p.dataDir()); !owner.isOurs() {
		stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(owner.uid), Gid: uint32(owner.gid)}}
	}
	require.NoError(t, stranger.Start())
	defer stranger.Process.Kill() //nolint:errcheck // the test is over
	for _, path := range []string{p.pidPath(), filepath.Join(p.socketDir(), socketName+".lock")} {
		require.NoError(t, os.WriteFile(path, fmt.Appendln(nil, stranger.Process.Pid), 0o600))
	}
	require.NoError(t, p.Stop(t.Context()))
	require.NoError(t, p.Start(t.Context()))
	assert.Equal(t, "yes", query(t, p, "SELECT it FROM kept"))

	require.NoError(t, p.Stop(t.Context()))
	assert.NoDirExists(t, p.socketDir())
	require.NoError(t, p.Start(t.Context()))
	assert.Equal(t, "yes", query(t, p, "SELECT it FROM kept"))
	reaped, err := syscall.Wait4(stranger.Process.Pid, nil, syscall.WNOHANG, nil)
	require.NoError(t, err)
	assert.Zero(t, reaped, "the stranger was killed")
}

func TestBinariesInAPrivateHome(t *testing.T) {
	installed, err := findBinaries(t.Context(), 0, "")
	require.NoError(t, err)
	home := privateHome(t)
	wrapper := "#!/bin/sh\ntest -r \"$0\" && exec '" + installed + "'/\"${0##*/}\" \"$@\"\n"
	testkit.WriteFiles(t, home, map[string]string{"miniforge3/envs/db/bin/postgres": wrapper, "miniforge3/envs/db/bin/initdb": wrapper})
	t.Setenv("HOME", home)
	bin := filepath.Join(home, "miniforge3/envs/db/bin")
	assert.Contains(t, slices.Collect(installations(t.Context())), bin)

	t.Setenv(BinVariable, bin)
	assert.Equal(t, "1", query(t, started(t, filepath.Join(home, "db")), "SELECT 1"))
	info, err := os.Stat(home)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestAnotherVersionsDataIsLeftAlone(t *testing.T) {
	for files, want := range map[string]string{
		"PG_VERSION": "needs Postgres 99, and found only",
		"unrelated":  "has no readable PG_VERSION; it has not been touched",
	} {
		p, err := In(t.TempDir())
		require.NoError(t, err)
		testkit.WriteFiles(t, p.dataDir(), map[string]string{files: "99\n", "base/1": "precious"})
		assert.ErrorContains(t, p.Start(t.Context()), want)
		assert.FileExists(t, filepath.Join(p.dataDir(), "base/1"))
	}
}

func TestWithoutBinariesItSaysHowToInstallThem(t *testing.T) {
	t.Setenv(BinVariable, t.TempDir())
	p, err := In(t.TempDir())
	require.NoError(t, err)
	err = p.Start(t.Context())
	assert.ErrorContains(t, err, "install postgresql")
	assert.ErrorContains(t, err, "--database-url")
	assert.NoDirExists(t, p.dataDir())
}
