package rpc

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/collective"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// An SDK hangs up once it has left, and would lose a reply that came after that.
func TestLeavingWaitsUntilRepliesAreDelivered(t *testing.T) {
	ctx, r := context.Background(), roster.Roster{Ranks: []roster.Rank{{Role: "only"}}, Nodes: []roster.Node{{Name: "box"}}}
	m := mesh.New(mesh.Config{Addresses: []string{""}})
	router := New(r, m, collective.New(r, m))
	m.Start()
	defer m.Close()
	var e *Endpoint
	e = router.Attach(0, func(f protocol.Fragment) {
		if f.Purpose == protocol.Call {
			f.Purpose = protocol.Reply
			assert.NoError(t, e.Send(ctx, f))
			return
		}
		assert.ErrorContains(t, e.Leave(ctx, 50*time.Millisecond), "still running")
	})
	_, err := e.Join(ctx, protocol.Join{Name: "w", Members: []int{0}, Timeout: 60})
	require.NoError(t, err)
	require.NoError(t, e.Send(ctx, protocol.Fragment{Purpose: protocol.Call}))
}
