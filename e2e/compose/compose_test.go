//go:build linux

package compose

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

const programs = "e2e/compose/testdata"

var agents = []string{"agent-1", "agent-2", "agent-3"}

func TestCompose(t *testing.T) {
	s := newStack(t)
	s.step("up", func(_ *testing.T, s stack) { s.up() })
	s.step("services are healthy and on loopback", servicesAreHealthyAndOnLoopback)
	s.step("containers see only their own secrets", containersSeeOnlyTheirOwnSecrets)
	s.step("the dashboard opens", theDashboardOpens)
	s.step("the data plane spans containers", theDataPlaneSpansContainers)
	s.step("the examples run", theExamplesRun)
	s.step("Prometheus scrapes everything", prometheusScrapesEverything)
	s.step("training survives", trainingSurvives)
	s.step("a second up keeps everything", aSecondUpKeepsEverything)
}

func (s stack) up() { s.compose("up", "--wait") }

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func get(t *testing.T, browser *http.Client, address string) (status int, body string) {
	t.Helper()
	response, err := browser.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func servicesAreHealthyAndOnLoopback(t *testing.T, s stack) {
	type container struct {
		Service, Health string
		Publishers      []struct {
			URL           string
			PublishedPort int
		}
	}
	var healthy, published []string
	for line := range strings.Lines(s.compose("ps", "--format", "json")) {
		c := fromJSON[container](t, line)
		if c.Health == "healthy" {
			healthy = append(healthy, c.Service)
		}
		for _, port := range c.Publishers {
			if port.PublishedPort != 0 {
				published = append(published, c.Service+" on "+port.URL)
			}
		}
	}
	assert.ElementsMatch(t, append([]string{"postgres", "s3", "server", "prometheus"}, agents...), healthy)
	assert.ElementsMatch(t, []string{"s3 on 127.0.0.1", "server on 127.0.0.1", "prometheus on 127.0.0.1"}, published)

	status, _ := get(t, http.DefaultClient, s.urls["S3_PORT"]+"/rankyard/")
	assert.Equal(t, http.StatusForbidden, status, "S3 wants a key")
}

func containersSeeOnlyTheirOwnSecrets(t *testing.T, s stack) {
	for service, secrets := range map[string]string{
		"postgres":   "postgres/passfile postgres/password",
		"server":     "postgres/passfile postgres/password",
		"s3":         "s3/secret-key",
		"agent-1":    "agent/join-token agent/metrics-token agent/s3-credentials",
		"prometheus": "prometheus/metrics-token prometheus/viewer-token",
	} {
		assert.Equal(t, secrets+"\n", s.shell(service, "cd /secrets; echo */*"), service)
	}
}

func theDashboardOpens(t *testing.T, s stack) {
	link := strings.TrimSpace(s.compose("run", "--rm", "dashboard"))
	server := s.urls["RANKYARD_PORT"]
	require.True(t, strings.HasPrefix(link, server+"/"), link)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar}
	status, page := get(t, browser, link)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, page, "<title>Rankyard")
	_, session := get(t, browser, server+"/api/v1/session")
	assert.Contains(t, session, `"role":"admin"`)
}

func theDataPlaneSpansContainers(t *testing.T, s stack) {
	output := s.rankyard(programs, "run", "--nnodes", "3", "dataplane.py")
	assert.Equal(t, 3, strings.Count(output, strings.Join(agents, " ")), output)
}

func theExamplesRun(t *testing.T, s stack) {
	output := s.rankyard(".", "run", "--name", "digits", "--nnodes", "3", "examples/digits/train.py", "--epochs", "4", "--min-accuracy", "0.8")
	assert.Contains(t, output, "accuracy on 360 held-out images")
	assert.NotContains(t, s.rankyard(".", "logs", "digits"), "conditional", "the claim on a folder needs conditional writes")

	output = s.rankyard("examples/retriever", "run", "-f", "job.yaml", "--env", "ARGS=--passages 600 --steps 40 --rebuild-every 10")
	assert.Contains(t, output, "index: 4 versions")
}

func prometheusScrapesEverything(t *testing.T, s stack) {
	for _, query := range []string{
		`sum(up{job="rankyard-server"}) == 1`,
		`sum(rankyard_agent_connected) == 3`,
		`rankyard_jobs_ended_total{state="succeeded"} == 3`,
		`count(rankyard_dataplane_bytes_total{kind=~"collective|call|shuffle|tensor"} > 0) == 12`,
	} {
		testkit.Await(t, query, func() bool {
			_, answer := get(t, http.DefaultClient, s.urls["PROMETHEUS_PORT"]+"/api/v1/query?query="+url.QueryEscape(query))
			return len(fromJSON[struct{ Data struct{ Result []any } }](t, answer).Data.Result) > 0
		})
	}
	_, rules := get(t, http.DefaultClient, s.urls["PROMETHEUS_PORT"]+"/api/v1/rules")
	assert.Contains(t, rules, `"type":"alerting"`)
}

func aSecondUpKeepsEverything(t *testing.T, s stack) {
	secrets := func() string {
		return s.compose("run", "--rm", "--no-deps", "--entrypoint", "sh", "tokens", "-c", "cksum /secrets/*/*")
	}
	before := secrets()
	// From now on, only their own credentials let the nodes in.
	for _, token := range fromJSON[[]client.Token](t, s.rankyard(".", "tokens", "list", "--json")) {
		if strings.HasPrefix(token.Name, "agents-") {
			s.rankyard(".", "tokens", "revoke", token.Name)
		}
	}
	require.NotContains(t, s.rankyard(".", "tokens", "list"), "agents-")

	s.compose("down")
	s.up()
	assert.Equal(t, before, secrets())
	output := s.rankyard(".", "resume", "digits")
	assert.Contains(t, output, "accuracy on 360 held-out images")
	assert.NotContains(t, output, "epoch 1:", "it goes on from the checkpoint in S3")
}
