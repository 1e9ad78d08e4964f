// Package deploy tests the files that operators copy. That the metrics
// which they name exist is tested in e2e, against a real cluster.
package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestAlertRules(t *testing.T) {
	testkit.Promtool(t, "", "check", "config", "--syntax-only", "prometheus/prometheus.yml")
	testkit.Promtool(t, "", "check", "rules", "prometheus/alerts.yml")
	testkit.Promtool(t, "", "test", "rules", "prometheus/alerts_test.yml")
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, "prometheus/alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	tests, manual := read(t, "prometheus/alerts_test.yml"), read(t, "../docs/monitoring.md")
	for _, alert := range alerts {
		assert.True(t, regexp.MustCompile(alert[1]+`\s+eval_time: \w+\s+exp_alerts:`).MatchString(tests), "no test makes %s fire", alert[1])
		assert.True(t, strings.Contains(manual, "`"+alert[1]+"`"), "%s is not documented", alert[1])
	}
}

func TestTheGrafanaDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "grafana/rankyard.json")), &dashboard))
	var rules []any
	for _, panel := range dashboard.Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$__rate_interval", "1m", "$job_id", ".+").Replace(target.Expr)
			assert.NotContains(t, query, "$", "an unknown variable")
			rules = append(rules, map[string]any{"record": "panel", "expr": query, "labels": map[string]string{"query": query}})
		}
	}
	require.NotEmpty(t, rules)
	asRules, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	require.NoError(t, err)
	folder := t.TempDir()
	testkit.WriteFiles(t, folder, map[string]string{"rules.yml": string(asRules)})
	testkit.Promtool(t, "", "check", "rules", filepath.Join(folder, "rules.yml"))
}
