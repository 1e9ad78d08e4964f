//go:build linux

package dataplane

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// The SDKs' tests cover what a well-behaved rank does.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func twoRanks(t *testing.T) *Plane {
	p, err := Start(Config{
		Roster:  roster.Roster{Ranks: []roster.Rank{{Role: "r"}, {Role: "r", Rank: 1}}, Nodes: []roster.Node{{Name: "a"}}},
		Metrics: func(roster.Rank, protocol.Metrics) {},
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, p.Close())
		mappings, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		assert.NotContains(t, string(mappings), "memfd:rankyard")
	})
	return p
}

type client struct {
	*net.UnixConn
	t *testing.T
}

func dial(t *testing.T, p *Plane) client {
	socket, err := net.DialUnix("unix", nil, p.listener.Addr().(*net.UnixAddr))
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return client{socket, t}
}

// ask returns a result's body, or a failure's text.
func (c client) ask(kind protocol.Kind, body []byte) (result []byte, failure string) {
	_, err := c.Write(protocol.AppendFrame(nil, kind, body))
	require.NoError(c.t, err)
	kind, body, err = protocol.ReadFrame(c, nil)
	require.NoError(c.t, err)
	if kind == protocol.KindFailure {
		return nil, string(body[1:])
	}
	return body, ""
}

func (c client) hello(version int, key string) string {
	_, failure := c.ask(protocol.KindHello, fmt.Appendf(nil, `{"version": %d, "key": %q}`, version, key))
	return failure
}

func (c client) number(kind protocol.Kind, body []byte) uint64 {
	result, failure := c.ask(kind, body)
	require.Empty(c.t, failure)
	number, err := protocol.ParseWord(result)
	require.NoError(c.t, err)
	return number
}

func asRank(t *testing.T, p *Plane, rank int) (c client, group uint64) {
	c = dial(t, p)
	require.Empty(t, c.hello(protocol.Version, p.Environment(rank)[protocol.KeyVariable]))
	return c, c.number(protocol.KindOpenGroup, []byte(`{"members": [0, 1]}`))
}

func TestOnlyTheAttemptsLivingRanksGetIn(t *testing.T) {
	p := twoRanks(t)
	key := p.Environment(1)[protocol.KeyVariable]
	assert.Contains(t, dial(t, p).hello(protocol.Version, "guessed"), "not one of the attempt's ranks")
	assert.Contains(t, dial(t, p).hello(protocol.Version+1, key), "version")
	_, failure := dial(t, p).ask(protocol.KindFragment, protocol.Fragment{}.Append(nil))
	assert.Contains(t, failure, "must start with a hello")
	p.Depart(1, "has exited", true)
	assert.Contains(t, dial(t, p).hello(protocol.Version, key), "has ended")
}

func TestARankReachesOnlyItsOwnSharedMemory(t *testing.T) {
	p := twoRanks(t)
	owner, group := asRank(t, p, 0)
	other, _ := asRank(t, p, 1)
	const size = 1 << 20
	region := owner.number(protocol.KindAllocate, protocol.AppendWords(nil, size))
	for offset, c := range []client{other, owner} {
		_, failure := c.ask(protocol.KindCollective, protocol.Collective{
			Group: group, Operation: protocol.Broadcast, ItemBytes: 1, In: protocol.Array{Bytes: size, Region: region, Offset: uint64(offset)},
		}.Append(nil))
		assert.Contains(t, failure, "not within shared memory of this rank's")
	}
}

func TestAVoteTimesOutOnlyWhenItsOutcomeIsNeeded(t *testing.T) {
	c, group := asRank(t, twoRanks(t), 0)
	vote := protocol.Vote{Group: group, Timeout: 0.01}.Append(nil)
	assert.Zero(t, c.number(protocol.KindVote, vote))
	_, failure := c.ask(protocol.KindVote, vote)
	assert.Contains(t, failure, "rank 1 (r/1 on a) never arrived")
}

// Whatever a rank sends, its runner lives, serves the others, and can be closed.
func FuzzRequests(f *testing.F) {
	large := protocol.Array{Bytes: 1 << 20}
	f.Add(byte(protocol.KindCollective), protocol.Collective{Operation: protocol.AllReduce, Type: "uint8", ItemBytes: 1, In: large}.Append(nil))
	f.Add(byte(protocol.KindFragment), protocol.Fragment{Peer: 1, Total: 2, Data: []byte("hi")}.Append(nil))
	f.Add(byte(protocol.KindJoin), []byte(`{"name": "x", "members": [0]}`))
	f.Add(byte(protocol.KindCopied), []byte{})
	f.Add(byte(protocol.KindLeave), make([]byte, 8))
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		p := twoRanks(t)
		c, group := asRank(t, p, 0)
		if protocol.Kind(kind) == protocol.KindCollective && len(body) >= 10 {
			protocol.AppendWords(body[:2], group)
		}
		_, _ = c.Write(protocol.AppendFrame(nil, protocol.Kind(kind), body))
		_ = c.CloseWrite()
		go func() { _, _ = io.Copy(io.Discard, c) }()
		_, same := asRank(t, p, 1)
		assert.Equal(t, group, same)
	})
}
