//go:build linux

package agents

import (
	"encoding/json"
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestARunnerOfAnotherBuildServesItsAttemptButGetsNoOther(t *testing.T) {
	r := superviseStandIn(t, "", wire.FromRunner{
		Protocol: wire.OldestRunnerProtocol, Program: "another", Reports: map[int]job.Report{0: {Sequence: 3, Stage: job.StageStarted}},
	})
	first := wire.Assignment{Key: wire.Key{Job: "job"}, Goal: wire.Stop}
	r.assign([]wire.Assignment{first, {Key: wire.Key{Job: "job", Attempt: 1}, Goal: wire.Prepare}})
	assert.Equal(t, wire.ToRunner{Assignment: &first}, r.next())
	flushing := wire.FromRunner{Protocol: wire.OldestRunnerProtocol, Reports: map[int]job.Report{0: {Sequence: 4, Stage: job.StageFlushing}}}
	require.NoError(t, json.NewEncoder(r.conn).Encode(flushing))
	assert.Equal(t, wire.ToRunner{Retire: true}, r.next())
}

func TestARunnerOfAnUnknownProtocolIsStoppedWithTheReason(t *testing.T) {
	r := superviseStandIn(t, "", wire.FromRunner{Protocol: wire.RunnerProtocol, Reports: map[int]job.Report{0: {Sequence: 1}}})
	require.NoError(t, r.state.SaveReport(0, job.Report{Sequence: 3, Stage: job.StageStarted}))
	listener := r.listenAgain()
	require.NoError(t, r.conn.Close())
	conn, err := listener.Accept()
	require.NoError(t, err)
	_, err = conn.Write([]byte(`{"reports": "of another shape", "protocol": 99}`))
	require.NoError(t, err)
	r.conn, r.from = conn, json.NewDecoder(conn)
	assert.Equal(t, wire.ToRunner{Retire: true}, r.next())

	r.assign([]wire.Assignment{{Key: wire.Key{Job: "job"}, Goal: wire.Run}})
	report := r.wantedReports()[0]
	assert.Equal(t, []any{int64(4), job.StageStarted, job.FailureRunnerLost}, []any{report.Sequence, report.Stage, report.Failure.Kind})
	assert.Contains(t, report.Failure.Message, "cannot speak to the job's runner, which has protocol 99")

	require.NoError(t, errors.Join(listener.Close(), conn.Close()))
	testkit.Await(t, "the attempt to end", func() bool { return r.wantedReports()[0].Stage == job.StageEnded })
	assert.Equal(t, report.Failure, r.wantedReports()[0].Failure)
}

// listenAgain lets another runner take the stand-in's place.
func (r standIn) listenAgain() net.Listener {
	file, err := listen(r.state)
	require.NoError(r.t, err)
	defer file.Close()
	listener, err := net.FileListener(file)
	require.NoError(r.t, err)
	return listener
}
