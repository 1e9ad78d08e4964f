package tunnel_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/internal/tunnel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// open returns the two ends of a tunnel.
func open(t *testing.T) (server, agent net.Conn) {
	server, serversPipe := net.Pipe()
	agent, agentsPipe := net.Pipe()
	replica := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); assert.NoError(t, err) {
			tunnel.Carry(t.Context(), conn, serversPipe)
		}
	}))
	t.Cleanup(replica.Close)
	conn, _, err := websocket.DefaultDialer.Dial("ws://"+replica.Listener.Addr().String(), nil)
	require.NoError(t, err)
	go tunnel.Carry(t.Context(), conn, agentsPipe)
	return server, agent
}

func TestAllThatWasWrittenArrivesBeforeTheEnd(t *testing.T) {
	server, agent := open(t)
	sent := make([]byte, 8<<20+1)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = agent.Write(sent)
		_ = agent.Close()
	}()
	received, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(sent, received))
}

func TestAReaderThatStallsStopsTheWriterAndOneThatLeavesFailsIt(t *testing.T) {
	server, agent := open(t)
	plenty := make([]byte, 128<<20)
	require.NoError(t, agent.SetWriteDeadline(time.Now().Add(time.Second)))
	n, err := agent.Write(plenty)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.Less(t, n, len(plenty)/2, "only the kernel's buffers have filled")

	require.NoError(t, agent.SetWriteDeadline(time.Time{}))
	require.NoError(t, server.Close())
	_, err = agent.Write(plenty)
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
