//go:build linux

package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
)

func TestProgressBarsAndOddBytes(t *testing.T) {
	u := newUser(t, nil)
	u.up()
	id := u.submit("", `printf 'caf\351 \000 ok\r\n'; printf '10%%\r50%%'; await go; printf '\r100%%\nno newline'`)
	follower := u.start("logs", "-f", id)
	u.awaitJob(id, "the bar to show", func(client.Job) bool { return strings.HasSuffix(u.ok("logs", id), "ok\n50%\n") })
	u.signal("go")
	const want = "caf\uFFFD \uFFFD ok\n100%\nno newline\n"
	assert.Equal(t, result{0, want, ""}, follower.wait())
	assert.Equal(t, want, u.ok("logs", id))
	assert.Equal(t, "no newline\n", u.ok("logs", id, "--tail", "1"))

	r := u.start(shell("", "echo out; echo err >&2")...).wait()
	assert.Equal(t, "out\n", r.stdout)
	assert.Contains(t, r.stderr, "\nerr\n")
}

func TestAFloodNeitherBlocksTheRankNorFillsTheServer(t *testing.T) {
	const lines = 600_000
	u := newUser(t, map[string]string{"flood.py": `
import os, sys, time
while not os.path.exists("go"):
    time.sleep(0.02)
sys.stdout.write("x" * 100_000_000 + "\n")
for start in range(0, ` + strconv.Itoa(lines) + `, 1000):
    sys.stdout.write("".join(f"{number:0250}\n" for number in range(start, start + 1000)))
sys.exit("after the flood")
`}).running(plainBuild)
	cluster := u.up("--node-timeout", "1h")
	run := u.start("run", "flood.py")
	run.awaitOutput("(flood)")
	rank := *u.awaitRunning("flood").Attempts[0].Ranks[0].PID
	runner := statusNumber(t, rank, "PPid")

	thaw := freeze(t, cluster.AgentPIDs[0]) // nothing takes the log away while it is written
	u.signal("go")
	awaitDeath(t, rank)
	peaks := map[string]int{"runner": statusNumber(t, runner, "VmHWM")}
	thaw()
	r := run.wait()
	peaks["server"], peaks["agent"] = statusNumber(t, cluster.ServerPID, "VmHWM"), statusNumber(t, cluster.AgentPIDs[0], "VmHWM")
	t.Log("peak memory in KiB:", peaks)
	for name, kibibytes := range peaks {
		assert.Less(t, kibibytes, 96<<10, "the %s held a good part of the 250 MB", name)
	}

	assert.Contains(t, r.stderr, "rankyard: dropped the last 95 MiB of the line above, after its first 256 KiB")
	assert.Contains(t, r.stderr, "First failure: rank default/0 on local-0: exited with code 1\n    after the flood\n")
	// The two pipes are read in no fixed order, so the line on standard error may be among the dropped.
	accounted := strings.Count(r.stdout, "\n") - 1 + strings.Count(r.stderr, "\nafter the flood\n")
	notices := regexp.MustCompile(`rankyard: dropped (\d+) lines`).FindAllStringSubmatch(r.stderr, -1)
	require.NotEmpty(t, notices)
	for _, notice := range notices {
		dropped, _ := strconv.Atoi(notice[1])
		accounted += dropped
	}
	assert.Equal(t, lines+1, accounted, "every line is either kept or counted")
}
