//go:build linux

package proctree

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/wake"
)

// Mark is a random number that a process passes on to all its descendants, by
// which they can be found after their ancestors have died.
//
// It is kept as the soft RLIMIT_LOCKS, which Linux has not enforced since 2.4.
// Unlike a variable, a session or a parent, that survives env -i, setproctitle,
// setsid and a double fork; unlike a cgroup, it needs no privilege.
type Mark uint64

const leastMark = 1 << 62

// NewMark returns a mark that is too large to be anyone's real limit.
func NewMark() Mark { return Mark(leastMark | rand.Uint64N(leastMark)) }

// Apply marks this process.
func (m Mark) Apply() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit); err != nil {
		return err
	}
	limit.Cur = uint64(m)
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
}

// Bearers lists the living processes that have the mark, or descend from one that has.
func (m Mark) Bearers() []Process {
	if m < leastMark {
		return nil // not from NewMark, so it could match strangers
	}
	return family(func(p Process) bool { return markOf(p.PID) == m })
}

// IsMarked reports whether a process has any mark.
func IsMarked(pid int) bool { return markOf(pid) >= leastMark }

func markOf(pid int) Mark {
	limits, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	_, values, _ := strings.Cut(string(limits), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimLeft(values, " "), " ")
	mark, _ := strconv.ParseUint(soft, 10, 64) // 0 for "unlimited"
	return Mark(mark)
}

// Kill kills the mark's bearers, and returns when none is left.
func (m Mark) Kill(ctx context.Context) error {
	// A process that forks and exits during a scan can slip through it, so look twice.
	for empty := 0; empty < 2; {
		bearers := m.Bearers()
		if len(bearers) == 0 {
			empty++
			continue
		}
		empty = 0
		for _, p := range bearers {
			p.Signal(syscall.SIGKILL)
		}
		if !wake.Sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}
