package mesh

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// sink is a connection that only reports writes.
type sink struct {
	net.Conn
	written func()
}

func (s *sink) Write(b []byte) (int, error)    { s.written(); return len(b), nil }
func (*sink) SetWriteDeadline(time.Time) error { return nil }

// unconnected returns a reader of node 0's own frames, so nothing is dialled.
func unconnected(written func()) reader {
	conn := &sink{written: written}
	return reader{inbound: &inbound{conn: conn}, mesh: New(Config{Addresses: make([]string, 1)}), conn: conn}
}

func TestDataIsAcknowledgedBeforeItsReceiverCanEnd(t *testing.T) {
	var landing *Landing
	var waiting []int
	r := unconnected(func() { waiting = append(waiting, len(landing.mesh.mail.landings)) })
	landing = r.mesh.Expect(0, Tag{}, make([]byte, 1))
	require.ErrorIs(t, r.read(bytes.NewReader(newFrame(header{kind: kindData}, []byte{1}).own)), io.EOF)
	require.Equal(t, []int{1}, waiting)
	require.NoError(t, landing.Wait(t.Context()))
}

func FuzzReader(f *testing.F) {
	for k := range kinds + 1 {
		f.Add(newFrame(header{kind: k}, []byte("data")).own)
	}
	f.Add(header{length: MaxPayload + 1}.append(nil))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := unconnected(func() {})
		r.mesh.Expect(0, Tag{}, make([]byte, 4))
		require.Error(t, r.read(bytes.NewReader(stream)))
		var whole uint64
		for ; len(stream) >= headerBytes; whole++ {
			h, err := parseHeader([headerBytes]byte(stream))
			if err != nil || len(stream) < headerBytes+h.length {
				break
			}
			require.Equal(t, stream[:headerBytes], h.append(nil))
			stream = stream[headerBytes+h.length:]
		}
		require.Equal(t, whole, r.received)
	})
}

func FuzzHandshake(f *testing.F) {
	config := Config{Addresses: make([]string, 2), Secret: []byte("secret")}
	var replay bytes.Buffer
	require.NoError(f, writeSigned(&replay, config.Secret, claim{From: 1}, challenge{Magic: magic, Version: Version}))
	f.Add(replay.Bytes())
	f.Add(append(append(magic[:], Version, 0), make([]byte, 80)...))
	f.Fuzz(func(t *testing.T, said []byte) {
		peer := func() io.ReadWriter {
			return struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(said), io.Discard}
		}
		require.Error(t, config.admit(peer(), func(claim) (uint64, error) {
			t.Error("a stranger took a stream over")
			return 0, nil
		}))
		_, err := config.introduce(peer(), 1, control)
		require.Error(t, err)
	})
}
