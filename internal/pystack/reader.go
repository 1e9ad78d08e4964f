//go:build linux

// Package pystack reads the stacks of CPython 3.10 to 3.14 from outside.
//
// It only reads /proc: nothing is signalled, paused or injected. So it cannot
// harm a rank, and works on one that is stopped or holds the GIL in native code.
package pystack

import (
	"errors"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
)

// The texts of these are what job.Stack.Error says.
var (
	errExited    = errors.New("it has exited")
	errNotPython = errors.New("it is not a Python process")
	errForbidden = errors.New("its memory may not be read; that needs the same user, and kernel.yama.ptrace_scope at most 1")
	errVersion   = errors.New("its Python is not CPython 3.10 to 3.14")
	errIdle      = errors.New("its Python is starting or exiting")
	errTorn      = errors.New("its stack kept changing while it was read")
)

// The pause between Glance's searches for a Python doubles from the one to the other.
const shortestPause, longestPause = 100 * time.Millisecond, 30 * time.Second

// Reader follows one rank, also through exec. If the rank is no Python, as with
// sh -c, it reads the first Python among the rank's descendants.
// It is safe for concurrent use.
type Reader struct {
	mu       sync.Mutex // guards all below
	rank     process
	python   *interpreter // nil until one is found
	searched time.Time
	pause    time.Duration
}

// Glance is what a rank's main thread is doing.
type Glance struct {
	Waiting bool      // for other ranks
	Running bool      // on a processor, or runnable
	At      job.Frame // the innermost
}

// NewReader returns a Reader of a process. It holds up to three descriptors, until it is collected.
func NewReader(pid int) *Reader { return &Reader{rank: openProcess(pid)} }

// Stack reads every thread's calls. It leaves RankID and Node to the caller.
func (r *Reader) Stack() job.Stack {
	r.mu.Lock()
	defer r.mu.Unlock()
	stack := job.Stack{Stopped: r.rank.state().stopped()}
	err := r.search()
	if err == nil {
		stack.Stopped = stack.Stopped || r.python.state().stopped()
		stack.Threads, err = r.python.threads()
	}
	if err != nil {
		stack.Error = err.Error()
		return stack
	}
	g, _ := r.python.glance()
	stack.Waiting = g.Waiting
	return stack
}

// Glance looks at the main thread, cheaply enough to do so throughout training.
func (r *Reader) Glance() (g Glance, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.python != nil {
		if g, ok = r.python.glance(); ok {
			return g, true
		}
	}
	if time.Since(r.searched) < r.pause || r.search() != nil {
		return Glance{}, false
	}
	return r.python.glance()
}

// search sets r.python, unless the one it has is still there.
func (r *Reader) search() (err error) {
	if r.python != nil {
		if r.python.present() {
			return nil
		}
		r.python.close()
	}
	if r.python, err = r.find(); err != nil {
		r.searched, r.pause = time.Now(), min(max(2*r.pause, shortestPause), longestPause)
		return err
	}
	r.pause = 0
	return nil
}

func (r *Reader) find() (*interpreter, error) {
	if r.rank.state() == gone {
		return nil, errExited
	}
	python, err := attach(r.rank.pid)
	if !errors.Is(err, errNotPython) {
		return python, err
	}
	for _, pid := range descendants(r.rank.pid) {
		if python, err := attach(pid); err == nil || errors.Is(err, errVersion) {
			return python, err
		}
	}
	return nil, errNotPython
}
