//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// exposition is what a /metrics has answered.
type exposition string

func scrapeMetrics(t *testing.T, url, token string) exposition {
	status, body := fetchWith(t, url+"/metrics", token)
	require.Equal(t, http.StatusOK, status, body)
	return exposition(body)
}

// figures has Rankyard's own series, without the prefix and the quotes.
func (e exposition) figures() map[string]float64 {
	figures := map[string]float64{}
	for _, sample := range regexp.MustCompile(`(?m)^rankyard_(.*) (\S+)$`).FindAllStringSubmatch(string(e), -1) {
		figures[strings.ReplaceAll(sample[1], `"`, "")], _ = strconv.ParseFloat(sample[2], 64)
	}
	return figures
}

// The first attempt saves and fails. The second saves, waits for an index, steps on, and then cannot save.
const eventfulJob = `
import os, sys, time, numpy as np, rankyard as ry
def pause(name):
    while not os.path.exists(name):
        time.sleep(0.02)
index = ry.Index("private-index", dim=1, encoder=np.zeros(1, np.float32), max_stale_steps=10, min_steps_between=100)
if ry.role() == "index":
    for build in index.builds():
        build.add(np.arange(1), np.ones((1, 1), np.float32))
        build.publish()
    sys.exit()
checkpoints = ry.Checkpoints({"x": np.zeros(9)}, "saves", every=10, retry_for=0)
step = checkpoints.resume() + 10
checkpoints.step(step)
checkpoints.wait()
if ry.attempt() == 0:
    sys.exit(3)
index.refresh(0)
index.refresh(step)
for step in range(21, 28):
    time.sleep(0.05)
    checkpoints.step(step)
pause("break")
os.rename("saves", "moved")
open("saves", "w").close()
checkpoints.step(30)
pause("never")
`

func TestMetricsOfRealJobs(t *testing.T) {
	u := newUser(t, map[string]string{"ranks.py": eventfulJob, "job.yaml": `
name: private-name
max_restarts: 1
grace: 0s
roles:
  train: {command: [python, ranks.py]}
  index: {command: [python, ranks.py]}
`})
	cluster := u.up("--slots", "3")
	var latest exposition
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(latest)
		}
	})
	await := func(want map[string]float64) (got map[string]float64) {
		t.Helper()
		testkit.Await(t, fmt.Sprint(want), func() bool {
			latest = scrapeMetrics(t, cluster.URL, cluster.Token)
			got = latest.figures()
			for series, value := range want {
				if found, exposed := got[series]; !exposed || found != value {
					return false
				}
			}
			return true
		})
		return got
	}
	await(map[string]float64{"restarts_total{cause=exit}": 0, "slots{state=free}": 3, "nodes{restriction=none,state=ready}": 1})

	u.fails(shell("", "false")...)
	id := strings.TrimSpace(u.ok("run", "--detach", "-f", "job.yaml"))
	of := "{job_id=" + id + "}"
	u.awaitRunning(id)
	queued := u.submit("--nproc-per-node 3", "true")
	got := await(map[string]float64{
		"jobs{state=running}": 1, "jobs{state=queued}": 1, "slots{state=used}": 2, "jobs_ended_total{state=failed}": 1,
		"restarts_total{cause=exit}": 1, "checkpoint_saves_total{result=durable}": 2, "checkpoint_blocked_seconds_count": 2,
		"scheduling_delay_seconds_count{attempt=first}": 2, "scheduling_delay_seconds_bucket{attempt=later,le=60}": 1,
		"job_slots" + of: 2, "job_step" + of: 27, "job_restarts_total" + of: 1, "job_index_staleness_steps" + of: 7, "job_checkpoint_failing" + of: 0,
	})
	for _, series := range []string{
		"queue_longest_wait_seconds", "checkpoint_blocked_seconds_sum", "scheduling_delay_seconds_sum{attempt=first}",
		"job_goodput_ratio" + of, "job_checkpoint_age_seconds" + of, "job_checkpoint_blocked_seconds_total" + of, "job_index_wait_seconds_total" + of,
	} {
		assert.Positive(t, got[series], series)
	}
	assert.Less(t, got["job_goodput_ratio"+of], 1.0)
	assert.NotContains(t, latest, "private", "users' text is in no label")
	assert.NotContains(t, latest, queued)

	u.signal("break")
	await(map[string]float64{"job_checkpoint_failing" + of: 1, "checkpoint_saves_total{result=failed}": 1})
	await(map[string]float64{"job_stalled" + of: 1, "stalls_total": 1})
	t.Run("promtool accepts them", func(t *testing.T) { testkit.Promtool(t, string(latest), "check", "metrics") })
	whileRunning := latest

	u.ok("cancel", id)
	u.ok("wait", queued)
	before := await(map[string]float64{"jobs{state=running}": 0, "jobs_ended_total{state=cancelled}": 1, "jobs_ended_total{state=succeeded}": 1})
	assert.NotContains(t, latest, "job_id")

	kill(t, cluster.ServerPID)
	cluster = u.up()
	maps.DeleteFunc(before, func(series string, _ float64) bool {
		return strings.HasPrefix(series, "http_") || strings.HasPrefix(series, "log_lines_") // each replica's own
	})
	await(before)

	servedBy := func(p *process) string {
		return regexp.MustCompile(`url=(http://[\d.:]+)`).FindStringSubmatch(p.stderr.String())[1]
	}
	replica := u.start("server", "--listen", "127.0.0.1:0", "--database-url", cluster.DatabaseURL)
	replica.awaitOutput("msg=serving")
	cluster.URL = servedBy(replica)
	await(before)

	agentToken := strings.TrimSpace(u.ok("tokens", "create", "box", "--agent"))
	agent := u.with("RANKYARD_METRICS_TOKEN=scraper").join("box", cluster.URL, agentToken, "--metrics-listen", "127.0.0.1:0")
	assertRulesAndManualMatch(t, whileRunning+scrapeMetrics(t, servedBy(agent), "scraper"))
}

// assertRulesAndManualMatch wants a series for each selector of the alerts and of
// Grafana's dashboard, with the labels that it matches on, and every metric in the manual.
func assertRulesAndManualMatch(t *testing.T, exposed exposition) {
	read := func(path string) string {
		content, err := os.ReadFile(filepath.Join(repository, path))
		require.NoError(t, err)
		return strings.ReplaceAll(string(content), `\"`, `"`)
	}
	selector, matcher := regexp.MustCompile(`(rankyard_\w+)(\{.*?"\})?`), regexp.MustCompile(`(\w+)(=~|!=|=)(".*?")`)
	samples := strings.Split(string(exposed), "\n")
	for _, used := range selector.FindAllStringSubmatch(read("deploy/prometheus/alerts.yml")+read("deploy/grafana/rankyard.json"), -1) {
		assert.True(t, slices.ContainsFunc(samples, func(sample string) bool {
			matches := strings.HasPrefix(sample, used[1]+"{") || strings.HasPrefix(sample, used[1]+" ")
			for _, label := range matcher.FindAllStringSubmatch(used[2], -1) {
				matches = matches && strings.Contains(sample, label[1]+"=") && (label[2] == "=~" || strings.Contains(sample, label[1]+"="+label[3]))
			}
			return matches
		}), "nothing is exposed for %s", used[0])
	}
	manual := read("docs/monitoring.md")
	for _, family := range regexp.MustCompile(`# TYPE (rankyard_\w+)`).FindAllStringSubmatch(string(exposed), -1) {
		assert.True(t, strings.Contains(manual, "`"+family[1]+"`"), "%s is not documented", family[1])
	}
}
