//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePyTorchBackEndAgreesWithGloo(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", testdata("backend_matches_gloo.py"))
	assert.Contains(t, output, "rank 0 agrees with Gloo on rankyard")
	assert.Contains(t, output, "rank 1 agrees with Gloo on rankyard")
}

func TestThePyTorchBackEndRaisesWhenAPeerIsLost(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", testdata("backend_loses_peer.py"))
	assert.Equal(t, "DDP PeerLost\nFSDP PeerLost\nblocking PeerLost\nasync PeerLost\nrecv PeerLost\n", output)
}
