package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// Together these stay within the minute that clients wait for an answer.
const (
	questionTimeout = 10 * time.Second
	nodesToTry      = 3
)

// askAnyRunner is for a question that each runner of a job's running attempt can answer.
func (s *server) askAnyRunner(ctx context.Context, jobID string, kind wire.QuestionKind, payload, answer any) error {
	j, err := s.Store.Job(ctx, jobID)
	if err != nil {
		return missing(err, "id", "job", jobID)
	}
	key, err := runningAttempt(j)
	if err != nil {
		return err
	}
	question := wire.Question{Key: key, Kind: kind, Timeout: questionTimeout}
	if question.Payload, err = json.Marshal(payload); err != nil {
		return err
	}
	nodes, err := s.Store.NodesToAsk(ctx, key)
	if err != nil {
		return err
	}
	var excuses []string
	for _, node := range nodes[:min(len(nodes), nodesToTry)] {
		encoded, err := s.Store.Ask(ctx, node, question)
		if err == nil {
			return json.Unmarshal(encoded, answer)
		}
		fault, ok := errors.AsType[*wire.Fault](err)
		if !ok || fault.Kind != wire.FaultAway {
			return err
		}
		excuses = append(excuses, node+": "+fault.Message)
	}
	return problemf(http.StatusServiceUnavailable, "", "no node of job %s could be asked (%s); try again", jobID, strings.Join(excuses, "; "))
}

func runningAttempt(j job.Job) (wire.Key, error) {
	switch latest := j.Latest(); {
	case j.State.Ended():
		return wire.Key{}, problemf(http.StatusConflict, "", "job %s is not running: it has ended as %s", j.ID, j.State)
	case latest == nil || latest.Phase != job.PhaseRunning:
		return wire.Key{}, problemf(http.StatusConflict, "", "job %s has no running attempt", j.ID)
	default:
		return wire.Key{Job: j.ID, Attempt: latest.Number}, nil
	}
}

func statusOf(fault *wire.Fault) int {
	switch fault.Kind {
	case wire.FaultInvalid:
		return http.StatusBadRequest
	case wire.FaultNotFound:
		return http.StatusNotFound
	case wire.FaultConflict:
		return http.StatusConflict
	default:
		return http.StatusServiceUnavailable
	}
}
