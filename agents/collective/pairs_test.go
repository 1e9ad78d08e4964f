package collective

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func tagged(call *Call, tag int64) *Call {
	call.Tag = tag
	return call
}

func hasty(call *Call) *Call {
	call.Timeout = time.Millisecond
	return call
}

func TestSendsMatchByTagAndThenInOrder(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		for value, tag := range []int64{7, -1, 7} {
			require.NoError(t, j.run(0, tagged(plain(protocol.Send, 1, Bytes{byte(value)}), tag)))
		}
		got := make(Bytes, 3)
		for i, tag := range []int64{-1, 7, 7} {
			require.NoError(t, j.run(1, tagged(plain(protocol.Receive, 0, got[i:i+1]), tag)))
		}
		require.Equal(t, Bytes{1, 0, 2}, got)
		j.awaitIdle(t)
	})
}

func TestAPairRecoversFromTimeoutsAndMismatches(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		requireFailure(t, j.run(1, hasty(plain(protocol.Receive, 0, make(Bytes, large)))), protocol.Timeout, "waiting for rank 0")
		sent := j.start(t.Context(), 0, plain(protocol.Send, 1, make(Bytes, large)))
		require.NoError(t, j.run(1, plain(protocol.Receive, 0, make(Bytes, large))))
		require.NoError(t, <-sent)
		sent = j.start(t.Context(), 0, plain(protocol.Send, 1, make(Bytes, large)))
		requireFailure(t, j.run(1, plain(protocol.Receive, 0, Bytes{0})), protocol.Mismatch, "expected 1 uint8 value")
		requireFailure(t, <-sent, protocol.Mismatch, "expected 1 uint8 value")
		j.awaitIdle(t)
	})
}

func TestTheEagerLimitIsGivenBack(t *testing.T) {
	onLayouts(t, func(t *testing.T, j *job) {
		const fitting = eagerBytesPerRank / (protocol.InlineBytes + offerOverhead)
		send := func(to int) *Call { return plain(protocol.Send, to, make(Bytes, protocol.InlineBytes)) }
		for range fitting {
			require.NoError(t, j.run(0, send(2)))
		}
		requireFailure(t, j.run(0, hasty(send(2))), protocol.Timeout, "waiting for rank 2")
		j.engine(2).Depart(2, "has exited", true)
		j.awaitIdle(t)
		requireFailure(t, j.run(0, hasty(plain(protocol.Send, 1, hold(1)))), protocol.Timeout, "waiting for rank 1")
		j.awaitIdle(t)
		require.NoError(t, j.run(0, send(1)))
	})
}

func TestASmallSendOutlivesItsSendersRunner(t *testing.T) {
	j, slow := world(t, 0, 1), hold(1)
	close(slow.open)
	require.NoError(t, j.run(0, plain(protocol.Send, 1, Bytes{7})))
	require.NoError(t, j.run(0, plain(protocol.Send, 1, Bytes{8})))
	first := hold(1)
	received := j.start(t.Context(), 1, plain(protocol.Receive, 0, first))
	<-first.reached
	j.endNode(t, 0, 1)
	close(first.open)
	require.NoError(t, <-received)
	require.NoError(t, j.run(1, plain(protocol.Receive, 0, slow)))
	require.Equal(t, []Bytes{{7}, {8}}, []Bytes{first.Bytes, slow.Bytes})
	requireFailure(t, j.run(1, plain(protocol.Receive, 0, Bytes{0})), protocol.PeerLost, "has exited")
}

func TestAnEndThatDiesInMidTransfer(t *testing.T) {
	halves := []protocol.Operation{protocol.Send, protocol.Receive}
	for victim := range halves {
		onLayouts(t, func(t *testing.T, j *job) {
			ctx, hangUp := context.WithCancel(t.Context())
			stuck := hold(2 * baseSegment)
			dying := j.start(ctx, victim, plain(halves[victim], 1-victim, stuck))
			surviving := j.start(t.Context(), 1-victim, plain(halves[1-victim], victim, make(Bytes, stuck.Len())))
			<-stuck.reached
			j.engine(victim).Depart(victim, "was killed", false)
			hangUp()
			requireFailure(t, <-surviving, protocol.PeerLost, j.engine(victim).roster.Describe(victim))
			require.Error(t, <-dying)
			j.awaitIdle(t)
		})
	}
}

func TestANodeLostInMidTransfer(t *testing.T) {
	j, stuck := world(t, 0, 1), hold(large)
	sent := j.start(t.Context(), 0, plain(protocol.Send, 1, stuck))
	received := j.start(t.Context(), 1, plain(protocol.Receive, 0, make(Bytes, large)))
	<-stuck.reached
	e := j.engine(0)
	require.NoError(t, e.mesh.Close())
	requireFailure(t, <-received, protocol.PeerLost, "node box0 is lost")
	e.Close()
	require.Error(t, <-sent)
	j.awaitIdle(t)
}
