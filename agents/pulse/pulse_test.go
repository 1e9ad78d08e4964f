package pulse

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

// listen returns a peer that accepts connections, and until it is opened says nothing.
func listen(t *testing.T, name string) (net.Listener, Peer) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, Peer{name, listener.Addr().String()}
}

func open(t *testing.T, listener net.Listener, skew time.Duration) *Station {
	clock := func() time.Time { return time.Now().Add(skew) }
	s := Open(Config{Listener: listener, Secret: []byte("s"), DataPlane: "1", Clock: clock, Interval: 100 * time.Millisecond})
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestTheCheckNamesWhoCannotBeReachedAndHoldsTheOthers(t *testing.T) {
	t.Parallel()
	ownEnd, own := listen(t, "own")
	goodEnd, good := listen(t, "good")
	closedEnd, closed := listen(t, "closed")
	_, mute := listen(t, "mute")
	require.NoError(t, closedEnd.Close())
	station, other := open(t, ownEnd, 0), open(t, goodEnd, 0)

	passed := make(chan map[string]string)
	go func() { passed <- other.Check(t.Context(), 0, []Peer{own, good}, 1) }()
	assert.Equal(t, map[string]string{"closed": closed.Address + ": connection refused", "mute": mute.Address + ": no answer"},
		station.Check(t.Context(), 0, []Peer{own, good, closed, mute}, 0))
	select {
	case <-passed:
		t.Fatal("a node may start though its peer may not")
	default:
	}
	assert.Nil(t, station.Check(t.Context(), 0, []Peer{own, good}, 0))
	assert.Nil(t, <-passed)
}

func TestTheCheckRefusesAnotherDataPlane(t *testing.T) {
	t.Parallel()
	ownEnd, own := listen(t, "own")
	otherEnd, other := listen(t, "other")
	open(t, otherEnd, 0)
	station := Open(Config{Listener: ownEnd, Secret: []byte("s"), DataPlane: "2", Clock: time.Now, Interval: 100 * time.Millisecond})
	defer station.Close()
	assert.Contains(t, station.Check(t.Context(), 0, []Peer{own, other}, 0)["other"], "it has data-plane protocol 1 and this node 2")
}

func TestClocksAreCompared(t *testing.T) {
	t.Parallel()
	firstEnd, first := listen(t, "first")
	ownEnd, _ := listen(t, "own")
	open(t, firstEnd, -time.Hour)
	ahead, measured := open(t, ownEnd, time.Hour).ClockAhead(t.Context(), first)
	assert.True(t, measured)
	assert.Equal(t, 2*time.Hour, ahead.Round(time.Minute))
}

func TestSilenceReturnAndDeathAreToldApart(t *testing.T) {
	t.Parallel()
	ownEnd, own := listen(t, "own")
	otherEnd, other := listen(t, "other")
	heard := make(chan job.Silence, 1000)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go open(t, ownEnd, 0).Watch(ctx, []Peer{own, other}, 0, func(_ string, silence job.Silence) { heard <- silence })
	assert.True(t, (<-heard).Heard())
	assert.Equal(t, job.Silence{For: silentAfter * 100 * time.Millisecond}, <-heard)
	station := open(t, otherEnd, 0)
	for silence := <-heard; !silence.Heard(); silence = <-heard {
		assert.False(t, silence.Dead)
	}
	require.NoError(t, station.Close())
	assert.True(t, (<-heard).Dead)
}
