//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/testkit"
)

// charter runs scalars.py on a local cluster, whose two agents share the working folder.
type charter struct {
	user
	api *client.Client
}

func newCharter(t *testing.T) charter {
	script, err := os.ReadFile(testdata("scalars.py"))
	require.NoError(t, err)
	u := newUser(t, map[string]string{"scalars.py": string(script)})
	cluster := u.up("--agents", "2", "--slots", "4")
	api, err := client.Connect(cluster.URL, cluster.Token)
	require.NoError(t, err)
	return charter{u, api}
}

func (c charter) points(id string) []client.MetricPoint {
	points, err := client.All[client.MetricPoint](func(cursor *string) (*http.Response, error) {
		return c.api.ListMetricPoints(c.t.Context(), id, &client.ListMetricPointsParams{Cursor: cursor})
	})
	require.NoError(c.t, err)
	return points
}

// chart returns "ATTEMPT/RANK NAME STEP VALUE" for each point, sorted.
func (c charter) chart(id string) (lines []string) {
	for _, p := range c.points(id) {
		lines = append(lines, fmt.Sprintf("%d/%d %s %d %v", p.Attempt, p.Rank, p.Name, p.Step, float64(p.Value)))
	}
	slices.Sort(lines)
	return lines
}

func (c charter) finalChart(id string) []string {
	c.ok("wait", id)
	return c.chart(id)
}

func (c charter) awaitPoints(id string, count int) {
	c.awaitJob(id, fmt.Sprint(count, " points"), func(client.Job) bool { return len(c.points(id)) >= count })
}

func TestTensorBoardScalarsBecomeMetrics(t *testing.T) {
	c := newCharter(t)
	id := strings.TrimSpace(c.ok("run", "--detach", "scalars.py", "pytorch", t.TempDir()))
	c.awaitPoints(id, 2)
	assert.Equal(t, []string{"0/0 both 1 2", "0/0 lr 1 0.5"}, c.chart(id))
	assert.WithinDuration(t, time.Unix(1e9, 0), c.points(id)[1].At, 0)
	c.signal("go")
	assert.Equal(t, []string{
		"0/0 both 1 2", "0/0 lr 1 0.5", "0/0 lr 200 NaN", "0/0 top/five 200 5", "0/0 top/one 200 1", "0/0 train/loss 200 1", "0/0 val/loss 200 0",
	}, c.finalChart(id))
	assert.EqualValues(t, 1, *c.job(id).Attempts[0].Step, "only ry.log reports steps")
	assert.NotContains(t, c.ok("logs", id), "starting cold")
}

func TestTensorBoardXScalarsBecomeMetrics(t *testing.T) {
	testkit.Python(t, "tensorboardX")
	c := newCharter(t)
	assert.Equal(t, []string{"0/0 loss 1 0.5", "0/0 top/one 1 1"}, c.finalChart(c.submit("", "python scalars.py tensorboard_x")))
}

func TestEventFilesInOneFolderBelongToWhoWritesThem(t *testing.T) {
	c := newCharter(t)
	neighbour := c.submit("", "python scalars.py brief 1 go")
	c.awaitFile("written-1-0", 1)
	restarted := c.submit("--nnodes 2 --max-restarts 1", `
python scalars.py brief 2 written-2-0 written-2-1; touch done-$RANKYARD_ATTEMPT-$RANK
await done-$RANKYARD_ATTEMPT-0; await done-$RANKYARD_ATTEMPT-1; [ $RANKYARD_ATTEMPT = 1 ]`)
	assert.Equal(t, []string{"0/0 value 0 2", "0/1 value 1 2", "1/0 value 10 2", "1/1 value 11 2"}, c.finalChart(restarted))
	c.signal("go")
	assert.Equal(t, []string{"0/0 value 0 1"}, c.finalChart(neighbour))
}

func TestEventFilesThatNobodyAnnouncesAreFound(t *testing.T) {
	c := newCharter(t)
	c.ok("run", "scalars.py", "brief", "1")
	sample, _ := filepath.Glob(filepath.Join(c.folder, "shared/*"))
	require.Len(t, sample, 1)

	heldOpen := c.submit("--nproc-per-node 2", "python scalars.py held_open "+sample[0])
	withoutSDK := c.submit("--nproc-per-node 2", "PYTHONPATH=. python scalars.py brief 2 go")
	c.awaitPoints(heldOpen, 1)
	c.awaitPoints(withoutSDK, 2)
	c.signal("go")
	assert.Equal(t, []string{"0/1 value 0 1"}, c.finalChart(heldOpen))
	assert.Equal(t, []string{"0/0 value 0 2", "0/1 value 1 2"}, c.finalChart(withoutSDK))
}

func TestAUsersSitecustomizeStillRuns(t *testing.T) {
	u := newUser(t, map[string]string{
		"site/sitecustomize.py": "print('customized'); OWN = True", "site/pandas.py": "",
		"train.py": "import pandas, sitecustomize; print(sitecustomize.OWN)",
	})
	u = u.with("PYTHONPATH=" + u.folder + "/site")
	u.up()
	assert.Equal(t, "customized\nTrue\n", u.ok("run", "train.py"))
	assert.Equal(t, "customized\nTrue\n", u.ok("run", "--cold", "train.py"))
}
