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
)

func round(name string, second int64, phase job.ShufflePhase) job.Shuffle {
	return job.Shuffle{Role: "r", Name: name, Phase: phase, Done: 3, Total: 10, StartedAt: time.Unix(1e9+second, 0), At: time.Unix(2e9, 0)}
}

// rounds lists them a page of two at a time.
func (s *saver) rounds() (rounds []string) {
	for cursor := new(""); cursor != nil; {
		page := get[client.ShufflePage](s.fixture, s.path+"/shuffles?limit=2"+*cursor)
		for _, r := range page.Items {
			rounds = append(rounds, r.Name+" "+string(r.Phase))
		}
		if cursor = nil; page.NextCursor != nil {
			cursor = new("&cursor=" + *page.NextCursor)
		}
	}
	return rounds
}

func TestShufflesAreListedAndEndWithTheirAttempt(t *testing.T) {
	s := startSaver(t)
	assert.Empty(t, s.rounds())
	background := round("a/1", 3, job.ShuffleExchanging)
	background.Throttled = true
	s.send(wire.Logs{Shuffles: []job.Shuffle{round("z/9", 1, job.ShuffleExchanging), round("z/10", 2, job.ShuffleExchanging), background}})
	s.send(wire.Logs{Shuffles: []job.Shuffle{round("z/9", 1, job.ShuffleOrdering), round("z/9", 1, job.ShuffleDone)}})
	assert.Equal(t, []string{"a/1 exchanging", "z/10 exchanging", "z/9 done"}, s.rounds())

	s.report.Ranks[0].Exit, s.report.Ranks[1].Exit = &job.Exit{Code: 1}, &job.Exit{}
	s.reach(job.StageEnded)
	s.spool(true)
	s.awaitState(s.key.Job, client.JobStateFailed)
	assert.Equal(t, []string{"a/1 abandoned", "z/10 failed", "z/9 done"}, s.rounds())
	expect[any](s.fixture, http.StatusBadRequest, "GET "+s.path+"/shuffles?cursor=x", "")
	expect[any](s.fixture, http.StatusNotFound, "GET /api/v1/jobs/none/shuffles", "")
}

func TestOddShufflesDoNotHoldUpTheLog(t *testing.T) {
	s := startSaver(t)
	odd := job.Shuffle{Role: "\x00", Name: strings.Repeat("é\x00", 5000), Phase: job.ShuffleFailed, Error: "a\x00b"}
	odd.At = time.Now().In(time.FixedZone("", 23*3600))
	odd.StartedAt = odd.At
	s.send(wire.Logs{Shuffles: []job.Shuffle{odd, {Phase: job.ShuffleDone}, {Name: "dropped", Phase: "\x00"}}})
	require.Len(t, s.rounds(), 2)
}
