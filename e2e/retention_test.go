//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/testkit"
)

func TestRetentionTellsWhatItTookAndLeavesWhatAJobWrote(t *testing.T) {
	u := newUser(t, map[string]string{"train.py": `
import rankyard as ry
checkpoints = ry.Checkpoints({"weights": 1})
print("from step", checkpoints.resume())
ry.log(1, loss=0.5)
checkpoints.save(1)
checkpoints.wait()
`})
	for flag, complaint := range map[string]string{"--keep-logs=90": "such as 12h, 90d", "--keep-logs=6m": "months or minutes", "--max-log-size=0": "or unlimited", "--max-usage-points=-1": "or unlimited"} {
		assert.Contains(t, u.fails("server", flag), complaint)
	}
	url := u.emptyDatabases("cluster")[0]
	port, token := u.serve("--listen", "127.0.0.1:0", "--database-url", url,
		"--keep-logs", "1s", "--keep-metrics", "1s", "--keep-events", "1s", "--keep-code", "1s", "--max-log-size", "1MiB")
	u.join("a", "http://127.0.0.1:"+port, token, "--slots", "3")
	u.ok("run", "train.py")
	u.write(map[string]string{"other": "code"})
	finish := filepath.Join(t.TempDir(), "finish")
	id := u.submit("--nproc-per-node 2", "[ $RANK = 0 ] && exit; echo mine > result; seq 30000; await "+finish)

	var log string
	testkit.Await(t, "a running job's log to be cut", func() bool {
		log = u.ok("logs", id, "--rank", "1")
		return strings.HasSuffix(log, "\n30000\n") && strings.Count(log, "\n") < 1<<20/64
	})
	assert.Regexp(t, `^1\n2\n[\d\n]+rankyard: lines were removed from the middle of the job's log, [\d,]+ in all, by the server's --max-log-size 1.0 MiB\n`, log)
	testkit.WriteFiles(t, filepath.Dir(finish), map[string]string{"finish": ""})
	u.ok("wait", id)

	awaitRows := func(table, count string) {
		testkit.Await(t, count+" rows in "+table, func() bool { return u.sql(url, `SELECT count(*) FROM `+table) == count })
	}
	awaitRows("log_lines", "2")
	awaitRows("metric_points", "0")
	// Code stays for an hour at least.
	u.sql(url, `UPDATE bundles SET needed_at = needed_at - interval '2 hours'; UPDATE jobs SET ended_at = ended_at - interval '2 hours'`)
	awaitRows("bundle_chunks", "1")
	assert.Equal(t, "[1] rankyard: the job's logs were removed, by the server's --keep-logs 1s\n", u.ok("logs", id))
	assert.Contains(t, u.start("logs", id, "--rank", "0").wait().stderr, "--keep-logs 1s")
	assert.Contains(t, u.ok("show", "train"), "--keep-metrics 1s")
	assert.Contains(t, u.fails("rerun", id), "the job's code was removed, by the server's --keep-code 1s")
	assert.Equal(t, "mine\n", u.ok("cp", id+":result", "-"))
	u.ok("checkpoints", "verify", "train@latest")
	u.ok("resume", "train", "--detach")
	u.ok("wait", "train")
}
