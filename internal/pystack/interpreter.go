//go:build linux

package pystack

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

const (
	maxThreads = 16
	maxFrames  = 64
	maxLinks   = 4096 // followed in a list, which may be a ring when torn
	attempts   = 32   // at reading something that keeps changing
)

// interpreter is the CPython in one process.
type interpreter struct {
	process
	memory
	layout
	runtime, codeType uint64
	mainThread        uint64 // 0 until it is known
	codes             map[codeID]*code
}

func attach(pid int) (*interpreter, error) {
	// The memory first: after an exec between these two, it is unreadable rather than wrong.
	file, openErr := os.Open(procPath(pid, "mem"))
	found, start, err := locate(pid)
	if err == nil {
		err = openErr
	}
	py := &interpreter{memory: memory{file: file}, runtime: start + found.runtime, codeType: start + found.codeType}
	if err == nil {
		py.layout, err = readLayout(&py.memory, py.minorVersion(found, start), py.runtime)
	}
	if err != nil {
		py.close()
		return nil, explain(err)
	}
	py.process, py.codes = openProcess(pid), map[codeID]*code{}
	return py, nil
}

func (py *interpreter) minorVersion(found symbols, start uint64) int {
	switch {
	case found.version != 0:
		return int(byte(py.word(start+found.version) >> 16))
	case found.newRef != 0:
		return 10
	default:
		return 0
	}
}

func explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return errForbidden
	}
	if _, inProc := errors.AsType[*fs.PathError](err); inProc {
		return errExited
	}
	return err
}

func (py *interpreter) close() {
	py.file.Close()
	py.stat.Close()
}

// present reports false after an exit or an exec.
func (py *interpreter) present() bool { return py.read(py.runtime, 1) != nil }

// threadStates lists the main interpreter's threads, the oldest first. That is
// the main one, also after a fork, which leaves only the thread that made it.
func (py *interpreter) threadStates() ([]uint64, error) {
	for range attempts {
		py.torn = false
		main := py.word(py.runtime + py.interpreters + 8) // interpreters.main follows interpreters.head
		if main == 0 {
			return nil, errIdle
		}
		var states []uint64
		at := py.word(main + py.layout.threads)
		for ; at != 0 && len(states) < maxLinks; at = py.word(at + py.thread.next) {
			states = append(states, at)
		}
		if at == 0 && !py.torn && len(states) > 0 {
			slices.Reverse(states)
			return states, nil
		}
	}
	return nil, errTorn
}

// threads reads the main thread, and the others that are in Python code.
func (py *interpreter) threads() ([]job.Thread, error) {
	states, err := py.threadStates()
	if err != nil {
		return nil, err
	}
	main, ok := py.steadyFrames(states[0])
	if !ok {
		return nil, errTorn
	}
	threads := []job.Thread{{Frames: main}}
	for _, state := range states[1:] {
		if len(threads) == maxThreads {
			break
		}
		if frames, _ := py.steadyFrames(state); len(frames) > 0 {
			threads = append(threads, job.Thread{Frames: frames})
		}
	}
	return threads, nil
}

// steadyFrames reads a thread until several readings agree. Of one that will not
// keep still it returns the deepest, since a return during a reading cuts that short.
func (py *interpreter) steadyFrames(thread uint64) (deepest []job.Frame, ok bool) {
	const convincing = 4
	for agreeing, left := 0, attempts; agreeing < convincing && left > 0; left-- {
		switch frames := py.frames(thread); {
		case py.torn:
			agreeing = 0
		case ok && slices.Equal(frames, deepest):
			agreeing++
		case len(frames) >= len(deepest):
			deepest, ok, agreeing = frames, true, 1
		}
	}
	return deepest, ok
}

// frames returns a thread's innermost calls, the outermost of them first.
func (py *interpreter) frames(thread uint64) []job.Frame {
	frames := []job.Frame{}
	for c := range py.calls(thread) {
		if frames = append(frames, c.frame()); len(frames) == maxFrames {
			break
		}
	}
	slices.Reverse(frames)
	return frames
}

// glance reads only as many of the main thread's calls as tell whether it waits.
func (py *interpreter) glance() (Glance, bool) {
	for range attempts {
		if py.mainThread == 0 {
			states, err := py.threadStates()
			if err != nil {
				break
			}
			py.mainThread = states[0]
		}
		state := py.state()
		g := Glance{Running: state == running}
		g.At, g.Waiting = py.waiting(py.calls(py.mainThread), state == asleep)
		if !py.torn {
			return g, g.At != job.Frame{}
		}
		py.mainThread = 0
	}
	return Glance{}, false
}
