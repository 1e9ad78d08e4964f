//go:build linux

package rank_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func workerName(index int) string { return fmt.Sprint("w", index%len(ranks)) }

func (j *job) join() {
	j.each(func(index int, s *rank.Session) error {
		s.Handle("echo", func(_ context.Context, request []byte) ([]byte, error) { return request, nil })
		return s.Join(j.ctx, workerName(index), "index", "train")
	})
}

func (j *job) shutDown() { j.each(func(_ int, s *rank.Session) error { return s.Shutdown(j.ctx) }) }

// callHeld returns once a call from the first rank to the last is being served, which lasts until release.
func (j *job) callHeld(ctx context.Context) (outcome <-chan error, release func()) {
	entered, released, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	j.sessions[3].Handle("hold", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(entered)
		select {
		case <-released:
			return j.sessions[3].Call(ctx, "w1", "echo", nil)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	go func() {
		_, err := j.sessions[0].Call(ctx, "w3", "hold", nil)
		ended <- err
	}()
	<-entered
	return ended, func() { close(released) }
}

func TestConcurrentCallsOfEverySize(t *testing.T) {
	j := startJob(t)
	j.join()
	workers := j.sessions[0].Workers()
	require.Len(t, workers, 4)
	assert.Equal(t, rank.Worker{Name: "w3", Rank: 3, IP: "127.0.0.1", Port: workers[2].Port}, workers[3])
	j.each(func(index int, s *rank.Session) error {
		var calls sync.WaitGroup
		for callee := range ranks {
			for _, size := range []int{0, 1, protocol.FragmentBytes - 1, 2 * protocol.FragmentBytes} {
				calls.Go(func() {
					request := inputOf(index, callee, size)
					reply, err := s.Call(j.ctx, workerName(callee), "echo", request)
					assert.NoError(t, err)
					assert.True(t, bytes.Equal(request, reply))
				})
			}
		}
		calls.Wait()
		return s.Shutdown(j.ctx)
	})
}

func TestNestedCalls(t *testing.T) {
	j := startJob(t)
	for index, s := range j.sessions {
		s.Handle("relay", func(ctx context.Context, path []byte) ([]byte, error) {
			if len(path) == 9 {
				return path, nil
			}
			return s.Call(ctx, workerName(index+1), "relay", fmt.Append(path, index))
		})
	}
	j.join()
	path, err := j.sessions[0].Call(j.ctx, "w0", "relay", nil)
	require.NoError(t, err)
	assert.Equal(t, "012301230", string(path))
}

func TestCallsThatFail(t *testing.T) {
	j := startJob(t)
	s, callee := j.sessions[0], j.sessions[3]
	callee.Handle("fail", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("no luck") })
	callee.Handle("panic", func(context.Context, []byte) ([]byte, error) { panic("oh") })
	callee.Handle("exit", func(context.Context, []byte) ([]byte, error) { runtime.Goexit(); return nil, nil })
	_, err := s.Call(j.ctx, "w3", "echo", nil)
	assert.ErrorContains(t, err, "call Join first")
	j.join()
	for handler, want := range map[string]string{
		"fail": `"fail" on w3 failed: no luck`, "panic": "panicked: oh", "exit": "without returning", "other": `w3 has no handler named "other"`,
	} {
		_, err := s.Call(j.ctx, "w3", handler, nil)
		var remote *rank.RemoteError
		require.ErrorAs(t, err, &remote)
		assert.Equal(t, "w3", remote.Worker)
		assert.ErrorContains(t, err, want)
	}
	_, err = s.Call(j.ctx, "w9", "echo", nil)
	assert.EqualError(t, err, `no worker is named "w9"; there are w0, w1, w2, w3`)

	outcome, release := j.callHeld(j.within(100 * time.Millisecond))
	assert.ErrorIs(t, <-outcome, rank.ErrTimeout)
	release()
	j.shutDown()
}

func TestJoiningCanFailAndBeTriedAgain(t *testing.T) {
	j := startJob(t)
	s := j.sessions[0]
	assert.ErrorContains(t, s.Join(j.ctx, "w", "other"), "only train, index")
	assert.ErrorContains(t, s.Join(j.ctx, "w", "index"), "this rank's own")
	for _, err := range j.errors(func(index int, s *rank.Session) error { return s.Join(j.ctx, workerName(index%3), "train", "index") }) {
		assert.ErrorContains(t, err, `both named "w0"`)
	}
	for range 2 {
		j.join()
		assert.ErrorContains(t, s.Join(j.ctx, "w"), "a worker already")
		j.shutDown()
		assert.Empty(t, s.Workers())
	}
	err := s.Join(j.within(150*time.Millisecond), "w")
	assert.ErrorIs(t, err, rank.ErrTimeout)
	assert.ErrorContains(t, err, "(train/2 on box1) never arrived")
}

func TestACalleeThatEnds(t *testing.T) {
	j := startJob(t)
	j.join()
	outcome, _ := j.callHeld(j.ctx)
	j.depart(3)
	assert.ErrorIs(t, <-outcome, rank.ErrPeerLost)
	_, err := j.sessions[2].Call(j.ctx, "w3", "echo", make([]byte, 2*protocol.FragmentBytes))
	assert.ErrorIs(t, err, rank.ErrPeerLost)
	assert.ErrorIs(t, j.sessions[0].Shutdown(j.ctx), rank.ErrPeerLost)
}

func TestShutdownWaitsForCallsInFlight(t *testing.T) {
	j := startJob(t)
	j.join()
	outcome, release := j.callHeld(j.ctx)
	time.AfterFunc(50*time.Millisecond, release)
	j.shutDown()
	assert.NoError(t, <-outcome)
}
