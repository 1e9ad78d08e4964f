//go:build linux

package dataplane

import (
	"errors"
	"net"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const lingerTime = 100 * time.Microsecond

// lingering reads a socket. When told that input is near, it polls for a moment before
// it sleeps, giving way to any other work: waking a thread costs more than a call does.
type lingering struct {
	socket      *net.UnixConn
	expectsMore bool
	slept       bool
}

func (l *lingering) Read(p []byte) (int, error) {
	if l.expectsMore {
		l.expectsMore = false
		if l.slept {
			// The thread that woke us was the one that watched all other sockets. This has another take over.
			runtime.Gosched()
		}
		if n := l.poll(p); n > 0 {
			l.slept = false
			return n, nil
		}
	}
	l.slept = true
	return l.socket.Read(p) // which meets any error again
}

func (l *lingering) poll(p []byte) (n int) {
	raw, err := l.socket.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		for deadline := time.Now().Add(lingerTime); time.Now().Before(deadline); {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
			if n, err = unix.Read(int(fd), p); !errors.Is(err, unix.EAGAIN) {
				return
			}
		}
	})
	return n
}
