//go:build linux

package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// training is a job that runs train.py.
type training struct {
	stack
	id string
}

func (j training) job() client.Job {
	return fromJSON[client.Job](j.t, j.rankyard(".", "show", j.id, "--json"))
}

// steps returns those that rank 0 has logged in an attempt.
func (j training) steps(attempt int) (steps []int) {
	log := j.rankyard(".", "logs", j.id, "--rank", "0", "--attempt", strconv.Itoa(attempt))
	for _, match := range regexp.MustCompile(`(?m)step (\d+)$`).FindAllStringSubmatch(log, -1) {
		step, _ := strconv.Atoi(match[1])
		steps = append(steps, step)
	}
	return steps
}

func (j training) hasCheckpointInS3() bool {
	saved := fromJSON[[]client.Checkpoint](j.t, j.rankyard(".", "checkpoints", "list", j.id, "--json"))
	return slices.ContainsFunc(saved, func(c client.Checkpoint) bool { return strings.HasPrefix(c.Path, "s3://rankyard/checkpoints/") })
}

// awaitTraining waits until an attempt has logged so many steps, and returns its nodes.
func (j training) awaitTraining(attempt, steps int) (nodes []string) {
	testkit.Await(j.t, fmt.Sprint(steps, " steps of attempt ", attempt), func() bool {
		job := j.job()
		require.False(j.t, job.State.Ended(), job.Reason)
		require.LessOrEqual(j.t, len(job.Attempts), attempt+1, "an attempt too many")
		return len(job.Attempts) > attempt && len(j.steps(attempt)) >= steps
	})
	for _, rank := range j.job().Attempts[attempt].Ranks {
		nodes = append(nodes, rank.Node)
	}
	return nodes
}

func trainingSurvives(t *testing.T, s stack) {
	j := training{s, strings.TrimSpace(s.rankyard(programs, "run", "--detach", "--nnodes", "2", "--max-restarts", "2", "train.py"))}
	defer func() {
		if t.Failed() {
			t.Log(s.rankyard(".", "show", j.id))
		}
	}()
	victim := j.awaitTraining(0, 1)[0]
	testkit.Await(t, "a checkpoint in S3", j.hasCheckpointInS3)

	s.compose("kill", victim)
	nodes := j.awaitTraining(1, 1)
	assert.NotContains(t, nodes, victim, "the job moves to the spare")
	assert.EqualValues(t, "node_lost", j.job().Attempts[0].Failure.Kind)
	assert.Greater(t, j.steps(1)[0], 20, "it goes on from a checkpoint")

	s.compose("restart", "server")
	s.compose("up", "--wait", "--no-deps", "server", victim)
	j.awaitTraining(1, len(j.steps(1))+40)
	steps := j.steps(1)
	assert.Equal(t, steps[0]+len(steps)-1, steps[len(steps)-1], "no line is lost")
	assert.Len(t, slices.Compact(slices.Clone(steps)), len(steps), "no line is doubled")

	// Unlike an agent on a machine of its own, a container takes its runners with it.
	s.compose("restart", nodes[1])
	nodes = j.awaitTraining(2, 1)

	s.shell(nodes[0], "touch /tmp/finish")
	s.rankyard(".", "wait", j.id)
	weights := regexp.MustCompile(`weights \w+`).FindString(s.rankyard(".", "logs", j.id))
	require.NotEmpty(t, weights)
	unbroken := s.rankyard(programs, "run", "--nnodes", "2", "train.py", strconv.Itoa(slices.Max(j.steps(2))))
	assert.Contains(t, unbroken, weights)
}
