package wire

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

func TestMeshNodesSurviveTheWire(t *testing.T) {
	sent := MeshNodes{
		{Name: "a", Address: "[::1]:1", Vault: "a,\"b\"\n:2", Shares: []job.Share{{Role: "train", FirstRank: 8, Ranks: 8}, {Role: "index", Ranks: 1}}},
		{Name: "b", Pulse: "b:3"},
	}
	encoded, err := json.Marshal(sent)
	require.NoError(t, err)
	var received MeshNodes
	require.NoError(t, json.Unmarshal(encoded, &received))
	assert.Equal(t, sent, received)

	assert.ErrorContains(t, received.UnmarshalText([]byte("a,b,c,d\na,b,c,d,train,0\n")), "node 1 of the mesh: it cannot have 6 columns")
	assert.ErrorContains(t, received.UnmarshalText([]byte("a,b,c,d,train,0,many\n")), `"many"`)
}
