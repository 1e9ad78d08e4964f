//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "chooses the faults' order, victims and lengths")
	chaosFaults = flag.Int("chaos.faults", (len(faults)+1)/2, "how many faults each chaos test suffers")
)

const (
	// Faults last up to twice this, so that some are sat out, and others cost the node.
	chaosNodeTimeout = 4 * time.Second
	chaosFlags       = " --max-restarts 1000"
)

func TestChaosEndsWithTheWeightsOfAnUnbrokenRun(t *testing.T) {
	y := newTrainer(t).newYard(4, "--node-timeout", chaosNodeTimeout.String())
	j := y.train("--nnodes 3" + chaosFlags)
	broken := j.suffer(plan(false))
	assert.Equal(t, y.train("--nnodes 3", "--epochs", fmt.Sprint(broken.Epochs)).finish(), broken)
}

func TestChaosWithResizesSeesEveryRecordOnce(t *testing.T) {
	y := newTrainer(t).newYard(3, "--node-timeout", chaosNodeTimeout.String())
	j := y.train("--nnodes 2:3" + chaosFlags)
	awaitRanks := func(count int) {
		j.await(fmt.Sprint(count, " ranks"), func(p position) bool { return p.Ranks == count })
		j.awaitSteps(5)
	}
	awaitRanks(3)
	heal := killNode.strike(j, y.nodes[*chaosSeed%3])
	awaitRanks(2)
	heal()
	awaitRanks(3)
	j.suffer(plan(true))
}

// blow is a fault with all that chance decides about it.
type blow struct {
	fault
	victim   int // among the job's nodes
	lasts    time.Duration
	overlaps bool // the next comes before this one is healed
	respite  int  // in steps; with none, the next hits the recovery
}

// plan deals from shuffled decks of all faults. The two tests deal from opposite ends, so that together they need only one.
func plan(fromTheBottom bool) (blows []blow) {
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	for len(blows) < *chaosFaults {
		deck := make([]blow, len(faults))
		for i, at := range random.Perm(len(faults)) {
			lasts := time.Duration(random.Int64N(int64(2 * chaosNodeTimeout))).Round(time.Millisecond)
			deck[i] = blow{faults[at], random.IntN(6), lasts, random.IntN(5) == 0, 5 * random.IntN(4)}
		}
		if fromTheBottom {
			slices.Reverse(deck)
		}
		blows = append(blows, deck...)
	}
	return blows[:*chaosFaults]
}

// suffer deals the blows, lets the job finish, and looks for what it has left behind.
func (j training) suffer(blows []blow) outcome {
	j.t.Logf("-chaos.seed=%d -chaos.faults=%d", *chaosSeed, len(blows))
	j.awaitSteps(5)
	var heals []func()
	for i, b := range blows {
		n, at := j.victim(b.victim), j.position()
		j.t.Logf("%s attempt %d, step %d: %s (%s), for %s", time.Now().Format(time.TimeOnly), at.Attempt, at.Step, b.name, n.name, b.lasts)
		if heal := b.strike(j, n); heal != nil {
			heals = append(heals, heal)
			time.Sleep(b.lasts)
		}
		if b.overlaps && i < len(blows)-1 {
			continue
		}
		for _, heal := range heals {
			heal()
		}
		heals = nil
		j.awaitSteps(b.respite)
	}
	j.settle()
	result := j.finish()
	for _, a := range j.job(j.id).Attempts {
		if a.Failure != nil {
			j.t.Logf("attempt %d on %d nodes: %s on %s: %s", a.Number, len(a.Ranks), a.Failure.Kind, a.Failure.Node, a.Failure.Message)
		}
	}
	j.checkNothingIsLeft()
	return result
}

// victim picks among the nodes of the latest attempt that has trained.
func (j training) victim(number int) *node {
	latest := j.position().Attempt
	nodes := slices.DeleteFunc(slices.Clone(j.yard.nodes), func(n *node) bool {
		p := j.positionOn(n)
		return p.Step == 0 || p.Attempt < latest
	})
	return nodes[number%len(nodes)]
}
