//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recorder copies the packets on loopback to a file, until it is told to finish and has caught up.
const recorder = `
import os, socket, struct
ETH_P_IP, SO_RCVBUFFORCE, SOL_PACKET, PACKET_STATISTICS = 0x800, 33, 263, 6
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 256 << 20)
tap.bind(("lo", ETH_P_IP))
tap.settimeout(0.05)
print("recording", flush=True)
with open("packets", "wb") as packets:
    while True:
        finishing = os.path.exists("finish")
        try:
            packets.write(tap.recv(1 << 17))
        except TimeoutError:
            if finishing:
                break
_, dropped = struct.unpack("II", tap.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
assert not dropped
`

// keeping saves on its node's disk, or finds what another node has saved.
const keeping = `
import numpy as np, rankyard as ry
marker = np.frombuffer(b"<kept>".upper() * 100, np.uint8)
state = {"marker": np.zeros_like(marker)}
checkpoints = ry.Checkpoints(state, "kept", every=1)
if checkpoints.resume():
    print("found", np.array_equal(state["marker"], marker))
else:
    state["marker"][:] = marker
    checkpoints.step(1)
`

func TestEncryptionHidesWhatRunnersSend(t *testing.T) {
	for name, flags := range map[string][]string{"plain": nil, "encrypted": {"--encrypt-runners"}} {
		t.Run(name, func(t *testing.T) {
			h := newUser(t, map[string]string{"keep.py": keeping}).hosts(1)[0] // whose loopback has nobody else's packets
			h.up(append(flags, "--agents", "2", "--slots", "1")...)
			recording := h.tool("python").start("-c", recorder)
			recording.awaitOutput("recording")
			h.ok("run", "--ship", "--on", "local-0", "keep.py")
			assert.Equal(t, "found True\n", h.ok("run", "--ship", "--on", "local-1", "keep.py"))
			h.ok("run", "--nnodes", "2", testdata("markers.py"))
			h.signal("finish")
			require.Zero(t, recording.wait().code, recording.stderr.String())

			packets, err := os.ReadFile(filepath.Join(h.folder, "packets"))
			require.NoError(t, err)
			seen := func(text string) bool { return strings.Contains(string(packets), text) }
			for _, text := range []string{"<SMALL>", "<LARGE>", "<CALL>", "<SHUFFLE>", "<TENSOR>", "<CHECKPOINT>", "rymesh", "GET /cleared/", "Rankyard-Peer"} {
				assert.Equal(t, flags == nil, seen(text), text)
			}
			assert.False(t, seen("<KEPT>"), "agents encrypt for every job")
		})
	}
}
