//go:build linux

package pystack

import (
	"iter"

	"github.com/rankyard/rankyard/internal/job"
)

// call is a frame of a Python function.
type call struct {
	*code
	line int
}

func (c call) frame() job.Frame { return job.Frame{File: c.file, Line: c.line, Function: c.name} }

// calls yields a thread's calls, the innermost first. They count only if py.torn is false afterwards.
func (py *interpreter) calls(thread uint64) iter.Seq[call] {
	const (
		firstShimOwner = 3 // owners from here on mark an entry from C
		tagBits        = 3 // of a reference, from 3.14
	)
	l := &py.frame
	return func(yield func(call) bool) {
		py.torn = false
		at := py.innermostFrame(thread)
		for links := 0; at != 0 && !py.torn; links++ {
			frame := py.read(at, max(l.previous+8, l.code+8, l.instruction+8, l.owner+1, l.bytecodeCopy+4))
			at = frame.word(l.previous)
			py.torn = py.torn || links == maxLinks
			if l.owner != 0 && byte(frame.word(l.owner)) >= firstShimOwner {
				continue
			}
			address := frame.word(l.code) &^ tagBits
			if c := py.codeAt(address); c != nil && !c.hidden() && !yield(call{c, py.line(frame, c, address)}) {
				return
			}
		}
	}
}

func (py *interpreter) innermostFrame(thread uint64) uint64 {
	if py.thread.cframe != 0 {
		thread = py.word(thread + py.thread.cframe)
	}
	return py.word(thread + py.thread.frame)
}

// line returns the line that a frame has reached in its code, which is at address.
func (py *interpreter) line(frame object, c *code, address uint64) int {
	if py.minor == 10 {
		return c.lineAt(2*frame.int(py.frame.instruction), lineSpans)
	}
	bytecode := address + py.code.bytecode
	if py.frame.bytecodeCopy != 0 { // without the GIL, each thread runs a copy of its own
		copies := py.word(address+py.code.bytecodeCopies) + 8 // after their count
		bytecode = py.word(copies + 8*uint64(frame.int(py.frame.bytecodeCopy)))
	}
	return c.lineAt(int(frame.word(py.frame.instruction)-bytecode), locationSpans)
}
