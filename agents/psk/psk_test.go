package psk

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var key = New([]byte("secret"))

// connect returns both ends of a connection: the dialler's, still plain, and the listener's.
func connect(t testing.TB, wrap func(net.Listener) net.Listener) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err = wrap(listener).Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// receive gives all that arrives before the connection ends or fails.
func receive(far net.Conn) <-chan []byte {
	received := make(chan []byte, 1)
	go func() {
		defer far.Close()
		all, _ := io.ReadAll(far)
		received <- all
	}()
	return received
}

func TestBuffersOfAnySizeArriveOverTLS13(t *testing.T) {
	near, far := connect(t, New([]byte("secret")).Listener)
	received := receive(far)
	c, err := key.Dialled(t.Context(), near)
	require.NoError(t, err)
	assert.EqualValues(t, tls.VersionTLS13, c.(*conn).ConnectionState().Version)
	buffers := net.Buffers{[]byte("head"), nil, bytes.Repeat([]byte("0123456"), gatheredBytes), []byte("tail")}
	sent := bytes.Join(buffers, nil)
	require.NoError(t, WriteAll(c, buffers))
	require.NoError(t, c.Close())
	assert.True(t, bytes.Equal(sent, <-received))
}

func TestADiallerKnowsAWrongListener(t *testing.T) {
	for want, wrap := range map[string]func(net.Listener) net.Listener{
		"same secret":      New([]byte("other")).Listener,
		"the same secret":  (&Key{listener: key.dialler}).Listener,
		"does not encrypt": (*Key)(nil).Listener,
		"internal error":   New(nil).Listener,
	} {
		near, far := connect(t, wrap)
		go func() { _, _ = far.Write([]byte("greetings")) }()
		_, err := key.Dialled(t.Context(), near)
		assert.ErrorContains(t, err, want)
	}
}

func TestAListenerTakesNothingFromAWrongDialler(t *testing.T) {
	changed := func(from *Key, change func(*tls.Config)) *Key {
		config, err := from.dialler()
		require.NoError(t, err)
		config = config.Clone()
		config.VerifyConnection = nil
		change(config)
		return &Key{dialler: func() (*tls.Config, error) { return config, nil }}
	}
	for name, theirs := range map[string]*Key{
		"plain":          nil,
		"another secret": changed(New([]byte("other")), func(*tls.Config) {}),
		"no certificate": changed(key, func(c *tls.Config) { c.Certificates = nil }),
		"TLS 1.2":        changed(key, func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 }),
	} {
		near, far := connect(t, key.Listener)
		received := receive(far)
		if c, err := theirs.Dialled(t.Context(), near); err == nil {
			_, _ = c.Write([]byte("greetings"))
			_ = c.Close()
		}
		assert.Empty(t, <-received, name)
	}
}

func BenchmarkStream(b *testing.B) {
	for name, k := range map[string]*Key{"plain": nil, "encrypted": key} {
		b.Run(name, func(b *testing.B) {
			near, far := connect(b, k.Listener)
			go func() {
				for into, err := make([]byte, 1<<20), error(nil); err == nil; {
					_, err = io.ReadFull(far, into)
				}
			}()
			c, err := k.Dialled(b.Context(), near)
			require.NoError(b, err)
			data := make([]byte, 1<<20)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				_, err := c.Write(data)
				require.NoError(b, err)
			}
		})
	}
}
