package mesh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/internal/testkit"
)

func transfer(ctx context.Context, from, to node, tag Tag, data []byte) error {
	into := make([]byte, len(data))
	landing := to.Expect(from.config.Self, tag, into)
	if err := errors.Join(from.Send(ctx, to.config.Self, tag, data), landing.Wait(ctx)); err != nil {
		return err
	}
	if !bytes.Equal(data, into) {
		return errors.New("other data arrived")
	}
	return nil
}

func TestTransfersOfAnySizeLeaveNothingBehind(t *testing.T) {
	a, b := twoNodes(t, nil)
	for i, data := range [][]byte{nil, {}, {1}, noise(1, MaxPayload)} {
		require.NoError(t, transfer(t.Context(), a, b, Tag{Step: uint64(i)}, data))
		require.NoError(t, transfer(t.Context(), a, a, Tag{Step: uint64(i)}, data))
	}
	require.ErrorContains(t, a.Send(t.Context(), 1, Tag{}, make([]byte, MaxPayload+1)), "too many")
	landing := b.Expect(0, Tag{Context: 1}, make([]byte, 2))
	require.NoError(t, a.Send(t.Context(), 1, Tag{Context: 1}, []byte{1}))
	require.EqualError(t, landing.Wait(t.Context()), "1 bytes were sent where 2 were expected")
	for _, n := range []node{a, b} {
		require.NoError(t, n.Close())
		require.Empty(t, n.mail.slots)
		require.Empty(t, n.mail.landings)
		require.Zero(t, n.peers[1].out[bulk].bytes)
	}
}

func TestStrangersGetNothingDelivered(t *testing.T) {
	for name, change := range map[string]func(a, b *Config){
		"secret":         func(a, _ *Config) { a.Secret = []byte("other") },
		"plain":          func(_, b *Config) { b.Key = psk.New(b.Secret) },
		"another key":    func(a, b *Config) { a.Key, b.Key = psk.New([]byte("other")), psk.New(b.Secret) },
		"attempt":        func(a, _ *Config) { a.Attempt++ },
		"another target": func(_, b *Config) { b.Self = 0 },
		"unknown source": func(a, _ *Config) { a.Self, a.Addresses = 2, append(a.Addresses, a.Addresses[0]) },
		"version": func(a, _ *Config) {
			a.Addresses[1] = proxy(t, a.Addresses[1], func() (relay, relay) {
				return passAll, func(to io.Writer, from io.Reader) {
					start := make([]byte, len(magic)+1)
					_, _ = io.ReadFull(from, start)
					start[len(magic)]++
					passAll(to, io.MultiReader(bytes.NewReader(start), from))
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := twoNodes(t, func(a, b *Config) { a.Timeout = 200 * time.Millisecond; change(a, b) })
			a.Notify(1, Collectives, []byte("hello"))
			require.Error(t, <-a.notified.lost)
			require.NoError(t, b.Close())
			require.Empty(t, b.notified.messages)
		})
	}
}

func TestEncryptedStreamsBehaveAlike(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"transfers":     TestTransfersOfAnySizeLeaveNothingBehind,
		"a stuck push":  TestPushWaitsForAStuckHandler,
		"a stall":       TestControlPassesAStalledTransfer,
		"cancelling":    TestCancellingInMidTransferLeavesTheLinkUsable,
		"cuts":          TestCutConnectionsLoseAndDoubleNothing,
		"a closed peer": TestAClosedPeerIsLostAlsoToOneWhoOnlyListens,
		"a silent peer": TestASilentPeerIsLostAfterTheTimeout,
		"mutual loss":   TestLossIsMutual,
		"last messages": TestCloseLetsLastMessagesLeave,
	} {
		t.Run(name, test)
	}
}

func TestPushWaitsForAStuckHandler(t *testing.T) {
	a, b := twoNodes(t, nil)
	b.pushed.gate.Lock()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	const size = 64 << 10
	sent := 0
	for ; a.Push(impatient, 1, Calls, noise(sent, size)) == nil; sent++ {
		require.LessOrEqual(t, sent*size, pushWindow+size)
	}
	last := inBackground(func() error { return a.Push(t.Context(), 1, Calls, noise(sent, size)) })
	a.Notify(1, Collectives, []byte("passes"))
	require.Equal(t, "passes", string(<-b.notified.messages))
	b.pushed.gate.Unlock()
	require.NoError(t, <-last)
	for i := range sent + 1 {
		require.Equal(t, noise(i, size), <-b.pushed.messages)
	}
}

func TestControlPassesAStalledTransfer(t *testing.T) {
	adjust, stalled, resume := stall(t)
	a, b := twoNodes(t, adjust)
	done := inBackground(func() error { return transfer(t.Context(), a, b, Tag{}, noise(1, MaxPayload)) })
	<-stalled
	a.Post(1, Tag{}, []byte("passes"))
	got, err := b.Take(t.Context(), 0, Tag{})
	require.NoError(t, err)
	require.Equal(t, "passes", string(got))
	resume()
	require.NoError(t, <-done)
}

func TestCancellingInMidTransferLeavesTheLinkUsable(t *testing.T) {
	for _, senderFirst := range []bool{true, false} {
		adjust, stalled, resume := stall(t)
		a, b := twoNodes(t, adjust)
		data, into := noise(1, MaxPayload), make([]byte, MaxPayload)
		sending, stopSending := context.WithCancel(t.Context())
		waiting, stopWaiting := context.WithCancel(t.Context())
		sent := inBackground(func() error { defer clear(data); return a.Send(sending, 1, Tag{}, data) })
		waited := inBackground(func() error { defer clear(into); return b.Expect(0, Tag{}, into).Wait(waiting) })
		<-stalled
		if senderFirst {
			stopSending()
			require.ErrorIs(t, <-sent, context.Canceled)
		}
		stopWaiting()
		require.ErrorIs(t, <-waited, context.Canceled)
		resume()
		require.NoError(t, transfer(t.Context(), a, b, Tag{Step: 1}, noise(2, 1<<20)))
		if !senderFirst {
			require.NoError(t, <-sent)
		}
		stopSending()
		require.True(t, bytes.Equal(into, make([]byte, MaxPayload)), "the buffer was written after Wait")
	}
}

func TestCutConnectionsLoseAndDoubleNothing(t *testing.T) {
	var connections atomic.Int64
	var handshake int64
	if isEncrypted(t) {
		handshake = 1900 // TLS's, roughly, each way
	}
	a, b := twoNodes(t, func(a, b *Config) {
		for seed, address := range []*string{&a.Addresses[1], &b.Addresses[0]} {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			*address = proxy(t, *address, func() (relay, relay) {
				connections.Add(1)
				// Some cuts fall into the handshake, and some into acknowledgements.
				return passOnly(random.Int64N([]int64{handshake + 200, 60_000, 60_000}[random.IntN(3)])), passOnly(random.Int64N(2*handshake + 300))
			})
		}
	})
	const count = 100
	message := func(i int) []byte { return noise(i, i*997%10_000) }
	var streams errgroup.Group
	for _, ends := range [][2]node{{a, b}, {b, a}} {
		from, to := ends[0], ends[1]
		streams.Go(func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				from.Notify(to.config.Self, Collectives, message(i))
				err = errors.Join(from.Push(t.Context(), to.config.Self, Calls, message(i)), transfer(t.Context(), from, to, Tag{Step: uint64(i)}, message(i)))
			}
			return err
		})
	}
	require.NoError(t, streams.Wait())
	inboxes := []*inbox{a.notified, a.pushed, b.notified, b.pushed}
	for _, in := range inboxes {
		for i := range count {
			require.Equal(t, message(i), <-in.messages)
		}
		require.Empty(t, in.lost)
	}
	require.NoError(t, errors.Join(a.Close(), b.Close()))
	for _, in := range inboxes {
		require.Empty(t, in.messages)
	}
	require.Greater(t, connections.Load(), int64(30))
}

func TestAClosedPeerIsLostAlsoToOneWhoOnlyListens(t *testing.T) {
	a, b := twoNodes(t, nil)
	require.NoError(t, b.Close())
	_, err := a.Take(t.Context(), 1, Tag{})
	require.EqualError(t, err, "node 1 is lost: its runner has ended")
	require.Error(t, <-a.notified.lost)
	require.ErrorAs(t, a.Push(t.Context(), 1, Calls, nil), new(*LostError))
}

func TestASilentPeerIsLostAfterTheTimeout(t *testing.T) {
	a, _ := twoNodes(t, func(a, _ *Config) { a.Timeout, a.Addresses[1] = 100*time.Millisecond, listen(t).Addr().String() })
	require.ErrorContains(t, a.Expect(1, Tag{}, nil).Wait(t.Context()), "could not be reached")
}

func TestLossIsMutual(t *testing.T) {
	a, b := twoNodes(t, func(_, b *Config) { b.Timeout = 300 * time.Millisecond })
	a.losePeer(1, errors.New("cut off"))
	b.Notify(0, Collectives, []byte("too late"))
	require.Error(t, <-b.notified.lost)
	require.Empty(t, a.notified.messages)
}

func TestCloseLetsLastMessagesLeave(t *testing.T) {
	a, b := twoNodes(t, nil)
	require.NoError(t, a.Push(t.Context(), 1, Calls, []byte("reply")))
	require.NoError(t, a.Close())
	testkit.Await(t, "the reply", func() bool { return len(b.pushed.messages) == 1 })
}

func TestForgetAlsoDropsWhatComesLater(t *testing.T) {
	m := New(Config{Addresses: make([]string, 1)})
	for sequence := range uint64(2 * maxForgotten) {
		m.Post(0, Tag{1, sequence, 0}, nil)
		m.Forget(1, sequence)
		m.Post(0, Tag{1, sequence, 1}, nil)
	}
	require.Empty(t, m.mail.slots)
	require.Len(t, m.mail.forgotten.set, maxForgotten)
}
