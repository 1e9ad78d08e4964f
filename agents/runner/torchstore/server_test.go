package torchstore

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// The end-to-end tests compare every request's answer with that of PyTorch's own store.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var greeting = binary.LittleEndian.AppendUint32([]byte{opValidate}, validationMagic)

func waitFor(key string) []byte {
	return appendStrings(slices.Concat([]byte{opWait}, encodeI64(1)), key)
}

type fixture struct {
	*Server
	t       *testing.T
	puzzles chan error
}

// serve admits only 127.0.0.1.
func serve(t *testing.T) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := fixture{t: t, puzzles: make(chan error, 10)}
	f.Server = Serve(listener, Config{
		Admit:   func(client netip.Addr) bool { return client.String() == "127.0.0.1" },
		Puzzled: func(err error) { f.puzzles <- err },
	})
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f fixture) send(from string, requests ...[]byte) net.Conn {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", f.listener.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, _ = conn.Write(slices.Concat(requests...)) // the server may have hung up already
	return conn
}

func nextByte(conn net.Conn) (byte, error) {
	var b [1]byte
	_, err := conn.Read(b[:])
	return b[0], err
}

func TestStrangersAreNotHeardAndCannotFailTheJob(t *testing.T) {
	f := serve(t)
	for _, request := range [][]byte{appendStrings(append(greeting, opSet), "key", "value"), []byte("GET / HTTP/1.1\r\n")} {
		_, err := nextByte(f.send("127.0.0.2", request))
		require.Error(t, err)
	}
	assert.Zero(t, f.table.count())
	assert.Empty(t, f.puzzles)
}

func TestClientsThatAreNotUnderstood(t *testing.T) {
	for want, request := range map[string][]byte{
		"did not begin as PyTorch":   appendStrings([]byte{opGet}, "init/"),
		"request type 99 is unknown": append(greeting, 99),
		"claims a length":            slices.Concat(greeting, []byte{opGet}, encodeI64(-1)),
	} {
		f := serve(t)
		f.send("127.0.0.1", request)
		assert.ErrorContains(t, <-f.puzzles, want)
	}
}

func TestHangingUpIsNoPuzzle(t *testing.T) {
	set := appendStrings(append(greeting, opSet), "key", "value")
	for length := range len(set) {
		table := newTable()
		assert.NotErrorIs(t, serveClient(replay(set[:length]), table), errNotUnderstood)
		assert.Zero(t, table.count(), "half a request took effect")
	}
}

func TestAWaitEndsOnceByKeyCancellationOrClosing(t *testing.T) {
	f := serve(t)
	patient := f.send("127.0.0.1", greeting, waitFor("a"))
	forever := f.send("127.0.0.1", greeting, waitFor("never"))
	impatient := f.send("127.0.0.1", greeting, waitFor("a"), []byte{opCancelWait})
	reply, err := nextByte(impatient)
	require.NoError(t, err)
	assert.EqualValues(t, replyCancelled, reply)

	f.send("127.0.0.1", greeting, appendStrings([]byte{opSet}, "a", "1"))
	reply, err = nextByte(patient)
	require.NoError(t, err)
	assert.EqualValues(t, replyWaitIsOver, reply)

	require.NoError(t, f.Close())
	for _, conn := range []net.Conn{patient, impatient, forever} {
		_, err = nextByte(conn)
		assert.Error(t, err, "a byte too many was sent")
	}
	assert.Empty(t, f.table.waiters)
}

func replay(requests []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(requests), io.Discard}
}

func FuzzRequests(f *testing.F) {
	f.Add(slices.Concat(waitFor("a"), appendStrings([]byte{opCancelWait, opQueuePush}, "a", "b"), appendStrings([]byte{opQueuePop}, "a")))
	f.Add(slices.Concat(appendStrings([]byte{opBarrier}, "a"), encodeI64(2), appendStrings([]byte{opCompareSet}, "a", "1", "x")))
	f.Fuzz(func(t *testing.T, requests []byte) {
		table := newTable()
		require.Error(t, serveClient(replay(slices.Concat(greeting, requests)), table))
		require.Empty(t, table.waiters)
	})
}
