package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/node"
)

func TestParseAndVisible(t *testing.T) {
	gpus, err := parse("0, GPU-aa11, 81559, NVIDIA H100 80GB HBM3\n1, GPU-bb22, [N/A], NVIDIA GB10, rev 2\n")
	require.NoError(t, err)
	first := node.GPU{Index: "0", UUID: "GPU-aa11", Name: "NVIDIA H100 80GB HBM3", MemoryBytes: 81559 << 20}
	second := node.GPU{Index: "1", UUID: "GPU-bb22", Name: "NVIDIA GB10, rev 2"}
	assert.Equal(t, []node.GPU{first, second}, gpus)

	for devices, want := range map[string][]node.GPU{
		"1, 0": {second, first}, "GPU-bb": {second}, "0,7,1": {first}, "": nil, "-1": nil,
	} {
		assert.Equal(t, want, Visible(gpus, devices), devices)
	}

	_, err = parse("Unable to determine the device handle for GPU 0000:3B:00.0: Unknown Error\n")
	assert.ErrorContains(t, err, "Unable to determine")
}
