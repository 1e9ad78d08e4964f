package api_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
)

// store returns once the server has the batch.
func (a agent) store(batch wire.Logs) {
	batch.To = batch.From + 1
	require.NoError(a.t, a.Send(wire.FromAgent{Logs: &batch}))
	for {
		message, err := a.Receive()
		require.NoError(a.t, err)
		if message.Stored != nil {
			return
		}
	}
}

func logged(rank int, step int64, name string, value float64) job.Metrics {
	return job.Metrics{Role: "r", Rank: rank, Step: step, At: time.Unix(1_700_000_000+step, 0), Values: map[string]job.Number{name: job.Number(value)}}
}

func TestCurves(t *testing.T) {
	f := serve(t)
	a := f.connect()
	path := "/api/v1/jobs/" + f.submit(`"max_restarts": 1,`).ID + "/metrics"
	first := a.await(wire.Prepare)
	a.store(wire.Logs{Key: first, Metrics: []job.Metrics{
		logged(0, 1, "loss", 4), logged(1, 1, "loss", 6), logged(0, 2, "loss", math.NaN()), logged(0, 3, "loss", 3), logged(0, 3, job.MetricCPU, 1),
	}})
	a.report(first, job.Report{Sequence: 1, Stage: job.StageEnded, Failure: job.NewFailure(job.FailureRunnerLost, "gone")})
	second := a.awaitAssignment(func(next wire.Assignment) bool { return next.Attempt == 1 }).Key
	a.store(wire.Logs{Key: second, Metrics: []job.Metrics{logged(0, 3, "loss", 2), logged(0, 4, "loss", 1)}})

	for query, want := range map[string]string{
		"loss":                   "0 false [1] [5] [4] [6] [2]; 0 true [3] [3] [3] [3] []; 1 false [3 4] [2 1] [2 1] [2 1] []",
		"loss&to=1&by_rank=true": "0 false [1] [4] [4] [4] []; 0 false [1] [6] [6] [6] []",
		"loss&rank=1&axis=time":  "0 false [1.700000001e+09] [6] [6] [6] []",
		"loss&from=9":            "",
		"nothing":                "",
	} {
		var lines []string
		for _, l := range get[client.Curve](f, path+"/curve?name="+query).Lines {
			lines = append(lines, fmt.Sprint(l.Attempt, l.Undone, l.X, l.Mean, l.Low, l.High, l.NotFinite))
		}
		assert.Equal(t, want, strings.Join(lines, "; "), query)
	}
	expect[client.Problem](f, http.StatusBadRequest, "GET "+path+"/curve?name=loss&from=2&to=1", "")
	expect[client.Problem](f, http.StatusBadRequest, "GET "+path+"/curve?name=loss&from=NaN", "")

	names := get[client.MetricNamePage](f, path+"/names?limit=1")
	assert.Equal(t, []client.MetricName{{Name: "loss", Points: 6, Latest: 1}}, names.Items)
	assert.Equal(t, job.MetricCPU, get[client.MetricNamePage](f, path+"/names?cursor="+*names.NextCursor).Items[0].Name)
	assert.Len(t, get[client.MetricPage](f, path).Items, 6, "Rankyard's own are listed only by name")
}

func TestASpreadsheetTakesNamesForText(t *testing.T) {
	f := serve(t)
	a := f.connect()
	path := "/api/v1/jobs/" + f.submit("").ID + "/metrics/csv"
	a.store(wire.Logs{Key: a.await(wire.Prepare), Metrics: []job.Metrics{
		logged(0, 1, " =cmd()", -1), logged(0, 1, "a,\"é\"\n;=1", math.Inf(1)), logged(0, 1, "\t@x", math.NaN()),
	}})
	const rest = ",2023-11-14T22:13:21.000Z,0,r,0\r\n"
	assert.Equal(t, "\ufeffname,step,value,time,attempt,role,rank\r\n' =cmd(),1,-1"+rest+`"a,""é"" ;'=1",1,Inf`+rest+"' @x,1,NaN"+rest,
		string(f.call("GET "+path, "").body))
}
