package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestANodeHasItsLatestLoadWhileItIsReady(t *testing.T) {
	f := serve(t)
	a, b := f.connectAs("a"), f.connectAs("b")
	for _, connected := range []agent{a, b} {
		_, err := connected.Receive()
		require.NoError(t, err)
	}
	loadOf := func(name string) *client.Load { return get[client.Node](f, "/api/v1/nodes/"+name).Load }
	assert.Nil(t, loadOf("a"))
	for _, share := range []float64{0.25, 0.5} {
		gpus := []node.GPULoad{{Index: "1", Share: 0.75, UsedMemoryBytes: 3}}
		require.NoError(t, a.Send(wire.FromAgent{Load: &node.Load{CPUShare: share, MemoryBytes: 8, UsedMemoryBytes: 2, GPUs: gpus}}))
		require.NoError(t, b.Send(wire.FromAgent{Load: &node.Load{CPUShare: share}}))
		testkit.Await(t, "both loads", func() bool {
			first, second := loadOf("a"), loadOf("b")
			return first != nil && second != nil && first.CPUShare == share && second.CPUShare == share
		})
	}
	want := client.Load{CPUShare: 0.5, MemoryBytes: 8, UsedMemoryBytes: 2, GPUs: []client.GPULoad{{Index: "1", Share: 0.75, UsedMemoryBytes: 3}}}
	assert.Equal(t, &want, loadOf("a"))
	a.Close()
	testkit.Await(t, "the load to go with the connection", func() bool { return loadOf("a") == nil })
	assert.NotNil(t, loadOf("b"))
}
