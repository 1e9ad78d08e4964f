//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

// trafficOf returns the totals by node and kind, as in "local-0 call".
func trafficOf(t *testing.T, url, token, id string) map[string]job.Traffic {
	var list client.TrafficList
	status, body := fetchWith(t, url+"/api/v1/jobs/"+id+"/traffic", token)
	require.Equal(t, http.StatusOK, status, body)
	require.NoError(t, json.Unmarshal([]byte(body), &list))
	traffic := map[string]job.Traffic{}
	for _, item := range list.Items {
		traffic[fmt.Sprint(item.Node, " ", item.Kind)] = job.Traffic{Calls: item.Calls, Bytes: item.Bytes}
	}
	return traffic
}

func fetchWith(t *testing.T, url, token string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func TestTrafficIsCountedByNodeAndKind(t *testing.T) {
	u := newUser(t, nil)
	cluster := u.up("--agents", "2", "--slots", "1")
	u.ok("run", "--nnodes", "2", testdata("traffic.py"))
	traffic := trafficOf(t, cluster.URL, cluster.Token, u.job("traffic").ID)

	calls := traffic["local-0 call"]
	assert.EqualValues(t, 3, calls.Calls)
	assert.InDelta(t, 6_000_000, calls.Bytes, 3000, "pickles have a little more")
	const randomStateBytes = 625 * 4 // a Mersenne Twister's, which every save has
	want := map[string]job.Traffic{"local-0 call": calls}
	for _, node := range []string{"local-0", "local-1"} {
		want[node+" collective"] = job.Traffic{Calls: 4, Bytes: 4000 + 4_000_000 + 100 + 200}
		want[node+" tensor"] = job.Traffic{Calls: 2, Bytes: 100*100 + 2*8 + 2*100}
		want[node+" shuffle"] = job.Traffic{Calls: 1, Bytes: 500 + 500}
		want[node+" checkpoint"] = job.Traffic{Calls: 2, Bytes: 2 * (8000 + randomStateBytes)}
	}
	assert.Equal(t, want, traffic)
}

func TestAnIndexsTrafficIsCounted(t *testing.T) {
	u := newUser(t, map[string]string{
		"job.yaml": "{name: search, roles: {train: {command: python search.py}, index: {command: python search.py}}}",
		"search.py": `
import numpy as np, rankyard as ry
index = ry.Index("passages", dim=4, encoder=np.ones(50, np.uint8), min_steps_between=500)
if ry.role() == "index":
    for build in index.builds():
        build.add(np.arange(10), np.ones((10, 4), np.float32))
        build.publish()
else:
    index.refresh(0)
    index.search(np.ones((2, 4), np.float32), k=3)
`})
	cluster := u.up("--slots", "2")
	u.ok("run", "-f", "job.yaml")
	const encoder, added, searched = 50, 10 * (8 + 16), 2*16 + 2*3*(4+8)
	want := map[string]job.Traffic{"local-0 index": {Calls: 4, Bytes: 2*encoder + added + searched}}
	assert.Equal(t, want, trafficOf(t, cluster.URL, cluster.Token, u.job("search").ID))
}

func TestAnAgentsCountersOutlastJobsAndCountNothingTwice(t *testing.T) {
	u := newUser(t, map[string]string{"sums.py": `
import os, sys, time, numpy as np, rankyard as ry
for signal in sys.argv[1:]:
    ry.group().all_reduce(np.ones(1000, np.float32))
    while not os.path.exists(signal):
        time.sleep(0.02)
`})
	server := u.start("server", "--listen", "127.0.0.1:0")
	port, token := u.logIn(server)
	var endpoint string
	join := func() *process {
		agent := u.with("RANKYARD_METRICS_TOKEN=scraper").join("box", "127.0.0.1:"+port, token, "--metrics-listen", "127.0.0.1:0")
		endpoint = regexp.MustCompile(`http://\S+/metrics`).FindString(agent.stderr.String())
		return agent
	}
	awaitMetrics := func(connected, runners, sums int) {
		t.Helper()
		wanted := regexp.MustCompile(fmt.Sprintf(`(?s)\nrankyard_agent_connected %d\n.*\nrankyard_agent_runners %d\n`+
			`.*\nrankyard_dataplane_bytes_total{kind="collective"} %d\n.*\nrankyard_dataplane_calls_total{kind="collective"} %d\n`, connected, runners, 4000*sums, sums))
		testkit.Await(t, wanted.String(), func() bool {
			_, body := fetchWith(t, endpoint, "scraper")
			return wanted.MatchString(body)
		})
	}
	agent := join()
	awaitMetrics(1, 0, 0)
	_, body := fetchWith(t, endpoint, "scraper")
	assert.Regexp(t, `(?s)go_goroutines.*process_cpu_seconds_total`, body)
	for _, wrong := range []string{"", token} {
		status, _ := fetchWith(t, endpoint, wrong)
		assert.Equal(t, http.StatusUnauthorized, status)
	}
	assert.Contains(t, u.with("RANKYARD_METRICS_TOKEN=scraper").fails("agent", "--server", "127.0.0.1:"+port, "--token", token, "--name", "b", "--metrics-listen", "9100"), "--metrics-listen: ")

	u.ok("run", "--in-place", "sums.py", ".", ".")
	awaitMetrics(1, 0, 2)
	id := strings.TrimSpace(u.ok("run", "--in-place", "--detach", "sums.py", "go", "."))
	awaitMetrics(1, 1, 3)

	kill(t, agent.Process.Pid)
	join()
	awaitMetrics(1, 1, 0)
	u.signal("go")
	u.ok("wait", id)
	awaitMetrics(1, 0, 1)
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	awaitMetrics(0, 0, 1)
}
