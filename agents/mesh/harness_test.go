package mesh

import (
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type inbox struct {
	messages chan []byte
	lost     chan error
	gate     sync.RWMutex // locked, it makes the handler stick
}

func (i *inbox) Message(_ int, payload []byte) {
	i.gate.RLock()
	defer i.gate.RUnlock()
	i.messages <- payload
}

func (i *inbox) NodeLost(_ int, cause error) { i.lost <- cause }

type node struct {
	*Mesh
	notified, pushed *inbox
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func isEncrypted(t *testing.T) bool { return strings.HasPrefix(t.Name(), "TestEncrypted") }

// twoNodes starts a mesh of two, whose configurations adjust may change first.
func twoNodes(t *testing.T, adjust func(a, b *Config)) (a, b node) {
	listeners := []net.Listener{listen(t), listen(t)}
	var configs [2]Config
	for self, listener := range listeners {
		addresses := []string{listeners[0].Addr().String(), listeners[1].Addr().String()}
		configs[self] = Config{Self: self, Addresses: addresses, Listener: listener, Secret: []byte("secret"), Attempt: 1, Timeout: testkit.Patience}
		if isEncrypted(t) {
			configs[self].Key = psk.New(configs[self].Secret)
		}
	}
	if adjust != nil {
		adjust(&configs[0], &configs[1])
	}
	start := func(config Config) node {
		newInbox := func() *inbox { return &inbox{messages: make(chan []byte, 4096), lost: make(chan error, 4)} }
		n := node{New(config), newInbox(), newInbox()}
		n.Handle(Collectives, n.notified)
		n.Handle(Calls, n.pushed)
		n.Start()
		t.Cleanup(func() { _ = n.Close() })
		return n
	}
	return start(configs[0]), start(configs[1])
}

func noise(seed, length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// relay passes on one direction of a connection, which is cut when it returns.
type relay func(to io.Writer, from io.Reader)

func passAll(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) }

func passOnly(bytes int64) relay {
	return func(to io.Writer, from io.Reader) { _, _ = io.CopyN(to, from, bytes) }
}

// proxy returns an address that leads to target. plan is called for one connection at a time.
func proxy(t *testing.T, target string, plan func() (forth, back relay)) string {
	listener := listen(t)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			cut := func() { _, _ = near.Close(), far.Close() }
			forth, back := plan()
			running.Go(func() { forth(far, near); cut() })
			running.Go(func() { back(near, far); cut() })
		}
	})
	t.Cleanup(func() { _ = listener.Close(); running.Wait() })
	return listener.Addr().String()
}

// stall holds up the first connection to carry a megabyte, until resume.
func stall(t *testing.T) (adjust func(a, b *Config), stalled chan struct{}, resume func()) {
	stalled, resumed := make(chan struct{}), make(chan struct{})
	resume = sync.OnceFunc(func() { close(resumed) })
	var used atomic.Bool
	return func(a, _ *Config) {
		a.Addresses[1] = proxy(t, a.Addresses[1], func() (relay, relay) {
			return func(to io.Writer, from io.Reader) {
				if _, err := io.CopyN(to, from, 1<<20); err == nil && !used.Swap(true) {
					close(stalled)
					<-resumed
				}
				passAll(to, from)
			}, passAll
		})
		t.Cleanup(resume)
	}, stalled, resume
}
