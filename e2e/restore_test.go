//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/store/localpg"
)

// emptyDatabases starts a Postgres as an operator's own, and returns the URL of a new database for each name.
func (u user) emptyDatabases(names ...string) (urls []string) {
	postgres, err := localpg.In(filepath.Join(u.home, "external"))
	require.NoError(u.t, err)
	require.NoError(u.t, postgres.Start(u.t.Context()))
	u.t.Cleanup(func() { assert.NoError(u.t, postgres.Stop(context.Background())) })
	url, err := postgres.URL()
	require.NoError(u.t, err)
	for _, name := range names {
		u.sql(url, "CREATE DATABASE "+name)
		urls = append(urls, strings.Replace(url, "/postgres?", "/"+name+"?", 1))
	}
	return urls
}

func (u user) sql(url, statement string) string {
	return strings.TrimSpace(u.running("psql").ok(url, "--no-align", "--tuples-only", "-c", statement))
}

// followManual runs the command in docs/retention.md that has a text.
func (u user) followManual(text string) {
	u.t.Helper()
	manual, err := os.ReadFile(filepath.Join(repository, "docs/retention.md"))
	require.NoError(u.t, err)
	command := regexp.MustCompile(`(?m)^(rankyard|pg_\w+|psql) [^#\n]*` + regexp.QuoteMeta(text) + `.*$`).Find(manual)
	require.NotEmpty(u.t, command, text)
	u.with("PATH="+filepath.Dir(raceBuild)+":"+os.Getenv("PATH")).running("sh").ok("-c", string(command))
}

func (p *process) terminate() {
	require.NoError(p.t, p.Process.Signal(syscall.SIGTERM))
	require.Zero(p.t, p.wait().code, p.stderr.String())
}

// saver takes steps until it is told to finish, and crashes once if told to.
const saver = `
import os, sys, time
import rankyard as ry
name = sys.argv[1]
checkpoints = ry.Checkpoints({"name": name}, keep=1)
step = checkpoints.resume()
with open(name + ".starts", "a") as starts:
    print(step, file=starts)
while not os.path.exists(name + ".finish"):
    if os.path.exists(name + ".crash"):
        os.remove(name + ".crash")
        sys.exit(1)
    step += 1
    checkpoints.step(step)
    time.sleep(0.02)
`

func (u user) startSaver(name string, flags ...string) {
	u.ok(append(append([]string{"run", "--detach", "--in-place", "--name", name}, flags...), "saver.py", name)...)
	u.awaitFile(name+".starts", 1)
}

func TestARestoreToAnOlderStateUnderLiveAgents(t *testing.T) {
	u := newUser(t, map[string]string{"count.py": counting, "saver.py": saver})
	databases := u.emptyDatabases("before", "after")
	operator := u.with("RANKYARD_DATABASE_URL="+databases[0], "NEW_DATABASE_URL="+databases[1])
	server := operator.start("server", "--listen", "127.0.0.1:0", "--node-timeout", "3m")
	port, token := u.logIn(server)
	u.join("a", "http://127.0.0.1:"+port, token, "--slots", "4")
	u.join("b", "http://127.0.0.1:"+port, token, "--slots", "2")
	leaked := u.with("RANKYARD_SERVER=http://127.0.0.1:"+port, "RANKYARD_TOKEN="+strings.TrimSpace(u.ok("tokens", "create", "leaked")))

	u.ok("run", "--detach", "--in-place", "--nnodes", "2", "count.py")
	u.startSaver("steady", "--on", "a", "--max-restarts", "2")
	follower := u.start("wait", "steady")
	u.signal("steady.crash")
	follower.awaitOutput("attempt 1 starts")
	u.awaitFile("steady.starts", 2)
	u.startSaver("restarted", "--on", "a", "--max-restarts", "5")
	u.submit("--in-place --name finished --on b --max-restarts 5", "echo >> finished.starts; await finished.finish")
	u.awaitRunning("finished")
	u.submit("--in-place --name queued --on b --max-restarts 5", "echo >> queued.starts")
	ranks := u.awaitRunning("count").Attempts[0].Ranks
	operator.followManual("--format=custom")

	u.signal("finished.finish")
	u.ok("wait", "queued")
	u.signal("restarted.crash")
	u.awaitFile("restarted.starts", 2)
	newest := filepath.Base(strings.TrimSpace(u.ok("save", "restarted")))
	pinned := "steady@" + filepath.Base(strings.TrimSpace(u.ok("save", "steady")))
	u.ok("checkpoints", "pin", pinned)
	u.ok("save", "steady")
	u.join("c", "http://127.0.0.1:"+port, token)
	unknown := u.submit("--on c", "echo $$ > "+filepath.Join(u.folder, "unknown.pid")+"; echo mine > result; sleep 600")
	stray := u.awaitPIDs("unknown.pid", 1)
	u.ok("tokens", "revoke", "leaked")
	u.signal("finish0")

	server.terminate()
	operator.followManual("--single-transaction")
	server = u.start("server", "--listen", "127.0.0.1:"+port, "--node-timeout", "3m", "--database-url", databases[1])
	server.awaitOutput("tokens that were revoked since its back-up work again")
	server.awaitOutput(`msg="the restore is settled" unheard_nodes=""`)
	leaked.ok("jobs")

	for _, name := range []string{"finished", "queued", "restarted"} {
		assert.Contains(t, u.fails("wait", name), "cancelled by a restore of the database", name)
	}
	assert.Equal(t, "\n\n", u.awaitFile("finished.starts", 1)+u.awaitFile("queued.starts", 1), "each has run once")
	u.signal("restarted.finish")
	u.ok("resume", "restarted")
	assert.Equal(t, fmt.Sprint("0\n0\n", newest, "\n"), u.awaitFile("restarted.starts", 3), "from a checkpoint that the registry lacks")
	awaitDeath(t, stray...)
	assert.FileExists(t, filepath.Join(u.nodeDir("c"), "jobs", unknown, "result"))

	assert.Equal(t, *ranks[1].PID, *u.job("count").Attempts[0].Ranks[1].PID)
	u.signal("finish1")
	u.ok("wait", "count")
	for rank := range 2 {
		assert.Equal(t, u.awaitFile(fmt.Sprint("printed", rank), 1), u.ok("logs", "count", "--rank", fmt.Sprint(rank)), "no line is lost or doubled")
	}
	u.ok("save", "steady")
	u.ok("save", "steady")
	u.ok("checkpoints", "verify", pinned)
	u.signal("steady.crash")
	u.awaitFile("steady.starts", 3)
	u.signal("steady.finish")
	assert.Zero(t, follower.wait().code, follower.stderr.String())
}

func TestAMovedDatabaseKeepsItsQueueAndARewoundOneDoesNot(t *testing.T) {
	u := newUser(t, nil)
	databases := u.emptyDatabases("before", "after")
	operator := u.with("RANKYARD_DATABASE_URL="+databases[0], "NEW_DATABASE_URL="+databases[1])
	server := operator.start("server", "--listen", "127.0.0.1:0")
	port, _ := u.logIn(server)
	id := u.submit("--in-place", "true")
	restartAfter := func(commands ...string) {
		server.terminate()
		for _, command := range commands {
			operator.followManual(command)
		}
		server = u.start("server", "--listen", "127.0.0.1:"+port, "--database-url", databases[1])
		server.awaitOutput("this server is the leader")
	}
	restartAfter("--format=custom", "--single-transaction", "written_by = DEFAULT")
	assert.NotContains(t, server.stderr.String(), "restored")
	assert.Equal(t, client.JobStateQueued, u.job(id).State)
	restartAfter("written_by = NULL")
	assert.Contains(t, u.fails("wait", id), "cancelled by a restore")
}

func TestBackingUpAndRestoringThePrivatePostgres(t *testing.T) {
	u := newUser(t, map[string]string{"rubbish": "no dump"})
	assert.Contains(t, u.fails("backup", "early.dump"), "has no private Postgres")
	server := u.start("server", "--listen", "127.0.0.1:0")
	port, token := u.logIn(server)
	u.join("a", "http://127.0.0.1:"+port, token)
	u.ok(shell("--name kept", "cat rubbish")...)
	u.followManual("backup")
	u.ok(shell("--name later", "true")...)
	assert.Contains(t, u.fails("restore", "rankyard.dump"), "the server must be stopped first")
	server.terminate()
	assert.Contains(t, u.fails("restore", "rubbish"), "nothing has changed")
	u.ok("backup", "stopped.dump")
	assert.Contains(t, u.running("pg_restore").ok("--data-only", "--table=jobs", "--file=-", "stopped.dump"), "later")

	u.followManual("restore")
	setAside, _ := filepath.Glob(filepath.Join(u.home, "server/postgres.*/data/PG_VERSION"))
	assert.Len(t, setAside, 1)
	u.start("server", "--listen", "127.0.0.1:"+port).awaitOutput("the restore is settled")
	assert.Len(t, fromJSON[[]client.JobSummary](u, "jobs"), 1)
	assert.Equal(t, "no dump\n", u.ok("logs", "kept"))
	require.NoError(t, os.RemoveAll(filepath.Join(u.nodeDir("a"), "bundles")))
	assert.Equal(t, "no dump\n", u.ok("rerun", "kept"), "its code has come back too")
}

func TestRestoringTheLocalClusterOnAnotherMachine(t *testing.T) {
	u := newUser(t, nil)
	u.up()
	u.ok(shell("--name kept", "echo hello")...)
	u.ok("backup", "--local", "local.dump")
	u.ok("down")
	require.NoError(t, os.RemoveAll(u.home))
	u.ok("restore", "--local", "local.dump")
	u.up()
	assert.Equal(t, "hello\n", u.ok("logs", "kept"))
	assert.Equal(t, "hello\n", u.ok("rerun", "kept"))
}
