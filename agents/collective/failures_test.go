package collective

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func TestDisagreementIsToldToAll(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		for _, size := range []int{8, large} {
			for text, change := range map[string]func(*Call){
				"all_reduce (max)":                        func(c *Call) { c.Operation, c.Reduction = protocol.AllReduce, protocol.Max },
				"barrier":                                 func(c *Call) { *c = *barrier(0) },
				"broadcast from rank 2":                   func(c *Call) { c.Peer = 2 },
				"broadcast from rank 9":                   func(c *Call) { c.Peer = 9 },
				"broadcast from rank 0 of 3 uint8 values": func(c *Call) { *c = *plain(protocol.Broadcast, 0, make(Bytes, 3)) },
				"broadcast from rank 0 of ":               func(c *Call) { c.Type, c.ItemBytes = "float32", 4 },
			} {
				errs := j.all(func(rank int) *Call {
					call := plain(protocol.Broadcast, 0, make(Bytes, size))
					if rank == 1 {
						change(call)
					}
					return call
				})
				for _, err := range errs {
					requireFailure(t, err, protocol.Mismatch, "disagree: rank 1 ("+j.engine(1).roster.Describe(1)+") called "+text)
					require.Equal(t, errs[0], err)
				}
			}
		}
		for _, err := range j.all(func(rank int) *Call {
			splits := []uint64{1, 1, 1, 1, 1, 1}
			splits[3] += uint64(rank / 2)
			return &Call{
				Signature: Signature{Operation: protocol.AllToAll, Type: "uint8", ItemBytes: 1, Uneven: true},
				Splits:    splits, In: make(Bytes, 3), Out: make(Bytes, sum(splits[3:])),
			}
		}) {
			requireFailure(t, err, protocol.Mismatch, "rank 0 (train/0 on box0) sends 1 values to rank 2")
		}
		for _, err := range j.all(func(int) *Call { return plain(protocol.Broadcast, 3, Bytes{}) }) {
			requireFailure(t, err, protocol.Invalid, "the group has 3 ranks")
		}
		j.requireInStep()
		j.awaitIdle(t)
	})
}

func TestATimeoutNamesTheLateAndKeepsTheGroupInStep(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		j.requireInStep()
		patient, first := j.start(t.Context(), 1, barrier(1)), hasty(barrier(0))
		err := j.run(0, first)
		requireFailure(t, err, protocol.Timeout, "barrier timed out after 1ms; ")
		// A node on a loaded machine may be too slow to say who has arrived.
		require.Regexp(t, `1ms; rank 2 \(train/2 on box.\) never arrived|no answer from node`, err.Error())
		require.Equal(t, err, <-patient)
		e := j.engine(2)
		testkit.Await(t, "the news", func() bool {
			return e.holds(func() bool { op := e.ledgers[first.Group.ID()].operations[2]; return op != nil && op.ended })
		})
		require.Equal(t, err, j.run(2, barrier(2)))
		j.requireInStep()
		j.awaitIdle(t)
	})
}

func TestARankThatDiesOrLeavesInMidTransfer(t *testing.T) {
	for _, dies := range []bool{true, false} {
		onLayouts(t, func(t *testing.T, j *job) {
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			stuck := hold(3 * baseSegment)
			pending := []<-chan error{j.start(ctx, 2, plain(protocol.AllReduce, 0, stuck))}
			for rank := range 2 {
				pending = append(pending, j.start(t.Context(), rank, plain(protocol.AllReduce, 0, make(Bytes, stuck.Len()))))
			}
			if <-stuck.reached; dies {
				j.engine(2).Depart(2, "was killed", false)
			} else {
				leave()
			}
			for _, done := range pending {
				requireFailure(t, <-done, protocol.PeerLost, "rank 2 (")
			}
			if dies {
				requireFailure(t, j.run(0, barrier(0)), protocol.PeerLost, "was killed")
				requireFailure(t, j.run(1, barrier(1)), protocol.PeerLost, "was killed")
			} else {
				j.requireInStep()
			}
			j.awaitIdle(t)
		})
	}
}

func TestALostNodeFailsCalls(t *testing.T) {
	j := world(t, 0, 0, 1)
	j.requireInStep()
	waiting, receiving := j.start(t.Context(), 0, barrier(0)), j.start(t.Context(), 1, plain(protocol.Receive, 2, Bytes{}))
	require.NoError(t, j.engine(2).mesh.Close())
	for _, err := range []error{<-waiting, <-receiving, j.run(1, barrier(1))} {
		requireFailure(t, err, protocol.PeerLost, "rank 2 (train/2 on box1) is lost with its node")
	}
	j.awaitIdle(t)
}

// endNode ends a rank cleanly and then its runner, and returns when the witness has heard of both.
func (j *job) endNode(t *testing.T, rank, witness int) {
	e, other := j.engine(rank), j.engine(witness)
	e.Depart(rank, "has exited", true)
	testkit.Await(t, "the exit", func() bool { return other.holds(func() bool { return len(other.gone) > 0 }) })
	require.NoError(t, e.mesh.Close())
	testkit.Await(t, "the loss", func() bool { return other.holds(func() bool { return len(other.lost) > 0 }) })
}

func TestABroadcastOutlivesItsRootsRunner(t *testing.T) {
	j, slow := world(t, 0, 1, 1), hold(large)
	first := j.start(t.Context(), 1, plain(protocol.Broadcast, 0, make(Bytes, large)))
	second := j.start(t.Context(), 2, plain(protocol.Broadcast, 0, slow))
	data := Bytes(tile([]byte{1, 2, 3}, large))
	require.NoError(t, j.run(0, plain(protocol.Broadcast, 0, data)))
	j.endNode(t, 0, 1)
	close(slow.open)
	require.NoError(t, <-first)
	require.NoError(t, <-second)
	require.Equal(t, data, slow.Bytes)
	requireFailure(t, j.run(1, barrier(1)), protocol.PeerLost, "rank 0 (train/0 on box0) has exited")
}

func TestACallThatStillNeedsAnEndedRunnerFails(t *testing.T) {
	j := world(t, 0, 1)
	j.requireInStep()
	orphan := j.start(t.Context(), 0, plain(protocol.AllReduce, 0, make(Bytes, large)))
	j.endNode(t, 0, 1)
	requireFailure(t, j.run(1, plain(protocol.AllReduce, 0, make(Bytes, large))), protocol.PeerLost, "box0")
	require.Error(t, <-orphan)
}

func TestACallMadeBeforeACleanExitCounts(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		early := j.start(t.Context(), 2, barrier(2))
		j.engine(2).Depart(2, "has exited", true)
		other := j.start(t.Context(), 1, barrier(1))
		require.Equal(t, make([]error, 3), []error{j.run(0, barrier(0)), <-other, <-early})
		requireFailure(t, j.run(0, barrier(0)), protocol.PeerLost, "has exited")
	})
}

func TestALinkLostBetweenTwoNodesFailsTheThirdToo(t *testing.T) {
	j := world(t, 0, 1, 2)
	for _, callsFirst := range []bool{true, false} {
		third, first := j.start(t.Context(), 2, barrier(2)), j.start(t.Context(), 0, barrier(0))
		if callsFirst {
			j.engine(0).NodeLost(1, errors.New("the link is down"))
		}
		requireFailure(t, <-first, protocol.PeerLost, "the link is down")
		requireFailure(t, <-third, protocol.PeerLost, "the link is down")
	}
}

func TestLongNamesDoNotOverflowAMessage(t *testing.T) {
	j := world(t, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1)
	named := func(call *Call, length int) *Call {
		call.Type = string(make([]byte, length)) // six times as long in JSON
		return call
	}
	requireFailure(t, j.run(0, named(plain(protocol.Send, 12, Bytes{}), protocol.MaxBody)), protocol.Invalid, "too long")
	for _, err := range j.all(func(rank int) *Call { return named(plain(protocol.Broadcast, rank, Bytes{}), protocol.InlineBytes) }) {
		requireFailure(t, err, protocol.Mismatch, "disagree")
	}
}
