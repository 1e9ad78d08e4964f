//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
)

var everyKill = flag.Bool("every-kill", false, "try each kill both with a restart and without, and not by turns")

// saveStage is how far the save of step 2 has got when the victim dies. Step 1 is complete.
type saveStage string

const (
	halfStaged   saveStage = "half-staged"
	unmirrored   saveStage = "unmirrored"
	writingFiles saveStage = "writing"
	committing   saveStage = "committing"
	committed    saveStage = "committed"
	onlyInMemory saveStage = "in-memory"
)

// victim is what dies of a job with one rank on each of two nodes.
type victim struct {
	name       string
	rank       int
	withRunner bool
	withAgent  bool // which loses the node, and so restarts the job for free
	on         string
}

type killing struct {
	drill
	victim
	stage    saveStage
	restarts bool
	saves    drillFolder
	thaw     func()
}

const killedWhileSaving = `
c = manager(FOLDER, keep=1, retry_for=600, %s=1)
step = whole(c.resume())
if ry.attempt() == 0:
    advance(c, 1)
    c.wait()
    tell("ready")
    pause(f"go{rank}")
    advance(c, 2)
    tell("staged")
    c.wait()
    tell("complete")
    pause("never")
tell("resumed", step)
`

func (k *killing) String() string {
	return fmt.Sprintf("%s-%s-restarts-%t", k.name, k.stage, k.restarts)
}

// survivor is the newest step that the kill leaves whole.
func (k *killing) survivor() string {
	if k.stage == halfStaged || k.stage == unmirrored && k.withRunner {
		return "1"
	}
	return "2"
}

// killings are jobs that run at once, so that they share every wait.
type killings struct {
	user
	s3   *storagetest.S3
	all  []*killing
	held sync.Map // the names of those that have had a request stalled
}

func startKillings(u user, s3 *storagetest.S3, victims ...victim) *killings {
	ks := &killings{user: u, s3: s3}
	// Unmirrored comes last, since a lead gives up on a runner that stays frozen.
	for s, stage := range []saveStage{halfStaged, writingFiles, committing, committed, onlyInMemory, unmirrored} {
		for v, who := range victims {
			for _, restarts := range []bool{false, true} {
				chosen := *everyKill || restarts == ((v+s)%2 == 0)
				if mustRestart := stage == onlyInMemory || who.withAgent; mustRestart && restarts || !mustRestart && chosen {
					ks.all = append(ks.all, &killing{victim: who, stage: stage, restarts: restarts, thaw: func() {}})
				}
			}
		}
	}
	s3.Stall(ks.holds)
	for _, k := range ks.all {
		flags, schedule := "--nnodes 2 --on "+k.on, "every"
		if k.restarts && !k.withAgent {
			flags += " --max-restarts 1"
		}
		if k.stage == onlyInMemory {
			schedule = "memory_every"
		}
		k.saves = u.folderAt(fmt.Sprintf("s3://%s/%s", s3.Bucket, k))
		k.drill = u.drill(flags, k.saves.in(fmt.Sprintf(killedWhileSaving, schedule)))
	}
	for _, k := range ks.all {
		k.bothTold("ready")
	}
	return ks
}

func (ks *killings) holds(r *http.Request) bool {
	dir, file := path.Split(r.URL.Path)
	name, ofStep := strings.CutSuffix(dir, "/2/")
	name = path.Base(name)
	holds := r.Method == http.MethodPut && ofStep && (strings.Contains(name, string(writingFiles)) && strings.HasSuffix(file, ".safetensors") ||
		strings.Contains(name, string(committing)) && strings.HasSuffix(file, ".manifest.json"))
	if holds {
		ks.held.Store(name, true)
	}
	return holds
}

// reachStage returns the processes to kill.
func (ks *killings) reachStage(k *killing) []int {
	first := 1
	if k.stage == halfStaged {
		first = 1 - k.rank
	}
	k.proceed(fmt.Sprint("go", first))
	k.told("staged", first)
	if k.stage == unmirrored {
		_, other := k.pids(1)
		k.thaw = freeze(ks.t, other)
	}
	if k.stage != halfStaged {
		k.proceed("go0")
		k.told("staged", 0)
	}
	switch k.stage {
	case writingFiles, committing:
		testkit.Await(ks.t, "a request of "+k.String(), func() bool {
			_, held := ks.held.Load(k.String())
			return held
		})
	case committed, onlyInMemory:
		k.bothTold("complete")
	case halfStaged, unmirrored:
	}
	process, runner := k.pids(k.rank)
	if k.withRunner {
		return []int{runner}
	}
	return []int{process}
}

func (ks *killings) checkOutcomes(on string) {
	for _, k := range ks.all {
		if k.restarts { // with storage still stalled
			assert.Equal(ks.t, k.survivor(), k.bothTold("resumed"), k)
		}
	}
	ks.s3.Heal()
	var loads strings.Builder
	for _, k := range ks.all {
		state := client.JobStateFailed
		if k.restarts {
			state = client.JobStateSucceeded
		}
		j := k.ends(state)
		if k.restarts {
			assert.Contains(ks.t, k.log(), "step "+k.survivor()+" is restored from memory", k)
		}
		if k.stage == onlyInMemory {
			assert.Empty(ks.t, k.saves.saves(), k)
			continue
		}
		require.NotNil(ks.t, j.LatestCheckpoint, k)
		assert.Equal(ks.t, k.survivor(), fmt.Sprint(j.LatestCheckpoint.Step), k)
		if tookOver := k.withRunner && k.rank == 0 && !k.restarts; tookOver && slices.Contains([]saveStage{writingFiles, committing}, k.stage) {
			assert.Equal(ks.t, []string{"2", "1"}, k.saves.saves(), "%s: a node that does not know the pins must delete nothing", k)
		}
		fmt.Fprintln(&loads, k.saves.in("assert whole(manager(FOLDER, read_only=True).resume()) == "+k.survivor()+", FOLDER"))
	}
	ks.drill("--nnodes 2 --on "+on, loads.String()).succeeds()
}

func TestKillingAProcessAtEachStageOfASave(t *testing.T) {
	u, s3 := newLoneDrillUser(t).withS3()
	u.up("--agents", "2", "--slots", "64")
	const on = "local-0,local-1"
	ks := startKillings(u, s3, victim{"rank", 0, false, false, on}, victim{"lead", 0, true, false, on}, victim{"runner", 1, true, false, on})
	for _, k := range ks.all {
		kill(t, ks.reachStage(k)...)
		k.thaw()
	}
	ks.checkOutcomes(on)
}

func TestKillingANodeAtEachStageOfASave(t *testing.T) {
	u, s3 := newLoneDrillUser(t).withS3()
	flags := []string{"--slots", "64", "--node-timeout", nodeTimeout.String(), "--agents"}
	cluster := u.up(append(flags, "3")...)
	// local-1 is the first node of some jobs, and the second of others. The spare joins once they are placed.
	ks := startKillings(u, s3, victim{"first", 0, true, true, "local-1,local-2,local-3"}, victim{"second", 1, true, true, "local-0,local-1,local-3"})
	onOwnDisks := u.drill("--ship --nnodes 2 --max-restarts 1 --on local-1,local-2,local-3", `
c = manager("run", every=1, keep=1)
advance(c, whole(c.resume()) + 1)
c.wait()
tell("saved")
if ry.attempt() == 0:
    pause("never")
`)
	onOwnDisks.bothTold("saved")
	u.up(append(flags, "4")...)
	process, runner := onOwnDisks.pids(0)
	doomed := []int{cluster.AgentPIDs[1], process, runner}
	for _, k := range ks.all {
		process, _ := k.pids(k.rank)
		doomed = append(append(doomed, process), ks.reachStage(k)...)
	}
	for _, pid := range doomed { // or one would see the other go
		freeze(t, pid)
	}
	kill(t, doomed...)
	for _, k := range ks.all {
		k.thaw()
	}
	ks.checkOutcomes("local-0,local-3")
	last := onOwnDisks.ends(client.JobStateSucceeded).LatestCheckpoint
	assert.Equal(t, []any{int64(2), []string{"local-3", "local-2"}}, []any{last.Step, last.Nodes}, "the spare takes the lost node's place")
}
