package api_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestMetricPoints(t *testing.T) {
	f := serve(t)
	a := f.connect()
	path := "/api/v1/jobs/" + f.submit("").ID + "/metrics"
	assert.JSONEq(t, `{"items": []}`, string(f.call("GET "+path, "").body))

	at := time.Unix(1_700_000_000, 0)
	batch := wire.Logs{Key: a.await(wire.Prepare), To: 1, Metrics: []job.Metrics{
		{Role: "r", Rank: 0, Step: 1, At: at, Values: map[string]job.Number{"loss": 0.1, "val/top 1": job.Number(math.Inf(-1))}},
		{Role: "r", Rank: 1, Step: 1, At: at, Values: map[string]job.Number{"loss": job.Number(math.Inf(1))}},
		{Role: "r", Rank: 1, Step: 1 << 40, At: at, Values: map[string]job.Number{"loss": job.Number(math.NaN())}},
	}}
	require.NoError(t, a.Send(wire.FromAgent{Logs: &batch}))
	testkit.Await(t, "the points", func() bool { return len(get[client.MetricPage](f, path).Items) > 0 })

	values := func(page client.MetricPage) string {
		var all []float64
		for _, point := range page.Items {
			all = append(all, float64(point.Value))
		}
		return fmt.Sprint(all)
	}
	for query, want := range map[string]string{
		"": "[0.1 -Inf +Inf NaN]", "?attempt=0&role=r&limit=4": "[0.1 -Inf +Inf NaN]", "?name=val%2Ftop+1": "[-Inf]",
		"?rank=1": "[+Inf NaN]", "?name=loss&rank=0": "[0.1]", "?attempt=1": "[]", "?role=x": "[]",
	} {
		page := get[client.MetricPage](f, path+query)
		assert.Equal(t, want, values(page), query)
		assert.Nil(t, page.NextCursor, query)
	}

	first := get[client.MetricPage](f, path+"?name=loss&limit=2")
	assert.Equal(t, "[0.1 +Inf]", values(first))
	require.NotNil(t, first.NextCursor)
	second := get[client.MetricPage](f, path+"?name=loss&limit=2&cursor="+*first.NextCursor)
	require.Equal(t, "[NaN]", values(second))
	assert.Nil(t, second.NextCursor)
	last := second.Items[0]
	assert.Equal(t, []any{"loss", 0, "r", 1, int64(1 << 40), at.UTC()}, []any{last.Name, last.Attempt, last.Role, last.Rank, last.Step, last.At.UTC()})

	expect[client.Problem](f, http.StatusBadRequest, "GET "+path+"?cursor=x", "")
	expect[client.Problem](f, http.StatusNotFound, "GET /api/v1/jobs/nobody/metrics", "")
}
