package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestARunningJobSaysHowItGetsOn(t *testing.T) {
	f := serve(t)
	a := f.connect()
	path := "/api/v1/jobs/" + f.submit("").ID
	key := a.await(wire.Prepare)
	a.report(key, job.Report{Sequence: 1, Stage: job.StagePrepared, StorePorts: map[string]int{"r": 9}})
	a.await(wire.Run)
	report := job.Report{
		Sequence: 1, Stage: job.StageStarted, Ranks: []job.Rank{{Role: "r", Rank: 0, PID: 1}, {Role: "r", Rank: 1, PID: 2}},
		Traffic: map[job.TrafficKind]job.Traffic{job.TrafficCall: {Calls: 2, Bytes: 9}},
	}
	activityOnce := func(quiet time.Duration, alerts int) (activity *client.Activity) {
		report.Sequence++
		report.Progress = &job.Progress{Elapsed: 2 * time.Hour, Quiet: quiet, Steps: &job.Steps{To: 7, PerSecond: 2}, Waiting: []float64{0.3, 0.1}}
		a.report(key, report)
		testkit.Await(t, "the alerts", func() bool {
			activity = get[client.JobPage](f, "/api/v1/jobs").Items[0].Activity
			return activity != nil && len(activity.Alerts) == alerts
		})
		return activity
	}
	assert.Equal(t, &client.Activity{Nodes: 1, Ranks: 2, Step: new(int64(7)), StepsPerSecond: new(2.0), Alerts: []client.Alert{}}, activityOnce(0, 0))
	ranks := get[client.Job](f, path).Attempts[0].Ranks
	assert.Equal(t, []float64{0, 0.2}, []float64{*ranks[0].Lag, *ranks[1].Lag})
	assert.Equal(t, []client.Traffic{{Node: "box", Kind: client.TrafficKindCall, Calls: 2, Bytes: 9}}, get[client.TrafficList](f, path+"/traffic").Items)
	expect[client.Problem](f, http.StatusNotFound, "GET "+path+"/traffic?attempt=1", "")

	report.Stacks, report.StacksOf = []job.Stack{{RankID: job.RankID{Role: "r"}}}, 1
	assert.Nil(t, activityOnce(time.Hour, 1).StepsPerSecond)
	activityOnce(90*time.Minute, 1)
	testkit.Await(t, "the stall to grow", func() bool {
		return strings.HasPrefix(get[client.Job](f, path).Activity.Alerts[0].Message, "no step for 1h30m0s after step 7; ")
	})
	assert.Nil(t, get[client.StallPage](f, path+"/stalls").Items[0].EndedAt)
	activityOnce(0, 0)
	stalls := get[client.StallPage](f, path+"/stalls").Items
	require.Len(t, stalls, 1)
	assert.NotNil(t, stalls[0].EndedAt)

	a.store(wire.Logs{Key: key, Checkpoints: []job.Checkpoint{{ID: "1-1-x", Kind: job.Numbered, State: job.CheckpointFailed, Step: 5, Error: "disk full"}}})
	assert.Equal(t, []client.Alert{{Kind: client.AlertKindUnsaved, Message: "the save of step 5 failed: disk full"}}, activityOnce(0, 1).Alerts)
	a.Close()
	testkit.Await(t, "the node to be missed", func() bool { return get[client.Job](f, path).Activity.Alerts[0].Kind == client.AlertKindUnheard })
}
