//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

func newTrainer(t *testing.T) user {
	script, err := os.ReadFile(testdata("chaos/train.py"))
	require.NoError(t, err)
	var records strings.Builder
	for i := range 499 { // a prime, so that no number of ranks divides an epoch
		fmt.Fprintln(&records, "record", i)
	}
	return newUser(t, map[string]string{"train.py": string(script), "records.txt": records.String()}).with("OMP_NUM_THREADS=1")
}

// training is a job that runs chaos/train.py. It is followed through files, which work while the server does not.
type training struct {
	drill
	yard *yard
}

// position is a rank's latest step.
type position struct {
	Attempt, Step, Ranks, PID int
	Resumed                   int     // the step that its attempt began after
	Resuming                  float64 // the seconds that this took
}

// outcome is what every rank prints at the end.
type outcome struct {
	Steps, Epochs int
	Exact         int // epochs that had every record once
	Weights       string
}

func (y *yard) train(flags string, args ...string) training {
	j := training{y.newDrill(), y}
	j.id = strings.TrimSpace(y.ok(slices.Concat([]string{"run", "--detach"}, strings.Fields(flags), []string{"train.py", j.signals}, args)...))
	y.t.Cleanup(func() {
		if y.t.Failed() {
			y.t.Logf("%s\n%s", j.start("show", j.id).wait().stdout, regexp.MustCompile(`(?m)^\[\d+\] step \d+\n`).ReplaceAllString(j.log(), ""))
		}
	})
	return j
}

func (j training) positionOn(n *node) (p position) {
	if content, err := os.ReadFile(filepath.Join(j.signals, n.name)); err == nil {
		require.NoError(j.t, json.Unmarshal(content, &p))
	}
	return p
}

// position returns the furthest of the latest attempt that has trained.
func (j training) position() (latest position) {
	for _, n := range j.yard.nodes {
		if p := j.positionOn(n); p.Attempt > latest.Attempt || p.Attempt == latest.Attempt && p.Step > latest.Step {
			latest = p
		}
	}
	return latest
}

func (j training) await(what string, condition func(position) bool) (p position) {
	j.t.Helper()
	looks := 0
	testkit.Await(j.t, what, func() bool {
		if looks++; looks%50 == 0 {
			shown := j.job(j.id)
			require.False(j.t, shown.State.Ended(), "waiting for %s, but the job is %s: %s", what, shown.State, shown.Reason)
		}
		p = j.position()
		return condition(p)
	})
	return p
}

// awaitSteps returns when one attempt has made so many more.
func (j training) awaitSteps(count int) position {
	j.t.Helper()
	from := j.position()
	return j.await("more steps", func(p position) bool {
		if p.Attempt > from.Attempt {
			return p.Step >= p.Resumed+count
		}
		return p.Step >= from.Step+count
	})
}

// finish lets the job end with its epoch.
func (j training) finish() (result outcome) {
	j.t.Helper()
	j.proceed("finish")
	attempts := j.ends(client.JobStateSucceeded).Attempts
	last := attempts[len(attempts)-1]
	lines := regexp.MustCompile(`\{"steps".*`).FindAllString(j.ok("logs", j.id, "--attempt", fmt.Sprint(last.Number)), -1)
	require.Len(j.t, lines, len(last.Ranks))
	assert.Len(j.t, slices.Compact(lines), 1, "all ranks end alike")
	require.NoError(j.t, json.Unmarshal([]byte(lines[0]), &result))
	assert.Equal(j.t, result.Epochs, result.Exact, "epochs that had every record exactly once")
	return result
}
