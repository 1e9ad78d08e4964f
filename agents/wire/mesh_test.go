package wire

import (
	"encoding/json"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

func TestMeshNodesSurviveTheWire(t *testing.T) {
	sent := []MeshNode{
		{Name: "a", Address: "[::1]:1", Vault: "a,\"b\"\n:2", Shares: []job.Share{{Role: "train", FirstRank: 8, Ranks: 8}, {Role: "index", Ranks: 1}}},
		{Name: "b", Pulse: "b:3"},
	}
	pass := func(mesh Mesh) (received Mesh, err error) {
		encoded, err := json.Marshal(mesh)
		require.NoError(t, err)
		err = json.Unmarshal(encoded, &received)
		return received, err
	}
	atAgent, err := pass(Mesh{Secret: "s", Packed: PackNodes(sent)})
	require.NoError(t, err)
	atRunner, err := pass(atAgent)
	require.NoError(t, err)
	assert.Equal(t, sent, atRunner.Nodes)
	assert.Equal(t, "s", atRunner.Secret)

	for text, complaint := range map[string]string{
		"a,b,c,d\na,b,c,d,train,0\n": "node 1 of the mesh: it cannot have 6 columns",
		"a,b,c,d,train,0,many\n":     `"many"`,
	} {
		_, err := pass(Mesh{Packed: zstd.EncodeTo(nil, []byte(text))})
		assert.ErrorContains(t, err, complaint)
	}
}
