package stacks

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
)

// libraryFile matches installed packages, the standard library, frozen modules and the SDK.
var libraryFile = regexp.MustCompile(`/(site|dist)-packages/|/lib(64)?/python3\.\d+t?/|^<frozen |/rankyard/(_\w+|rpc|torch)\.py$`)

// Where completes a sentence that begins with the rank, as in "rank 2 is at
// train.py:41 in load_batch".
func Where(s job.Stack) string {
	frames := mainFrames(s)
	switch {
	case s.Stopped && len(frames) > 0:
		return "is stopped by a signal, at " + position(frames)
	case s.Stopped:
		return "is stopped by a signal"
	case len(frames) > 0:
		return "is at " + position(frames)
	case s.Error != "":
		return "has no stack: " + s.Error
	default:
		return "is outside Python code"
	}
}

// position names the innermost line of the user's own code, and what that line calls.
func position(frames []job.Frame) string {
	own := len(frames) - 1
	for i, f := range slices.Backward(frames) {
		if !libraryFile.MatchString(f.File) {
			own = i
			break
		}
	}
	at := fmt.Sprintf("%s:%d in %s", path.Base(frames[own].File), frames[own].Line, frames[own].Function)
	if called := frames[own+1:]; len(called) > 0 {
		at += ", calling " + entry(called).Function
	}
	return at
}

// entry picks the call that the user wrote, which a library's decorators and private helpers precede.
func entry(called []job.Frame) job.Frame {
	for _, f := range called {
		if !plumbing.MatchString(f.Function) {
			return f
		}
	}
	return called[0]
}

var plumbing = regexp.MustCompile(`^[_<]|wrap|^decorate|^inner$`)

// Text lays a stack out like a Python traceback, the other threads after the main one.
func Text(s job.Stack) string {
	if len(s.Threads) == 0 {
		return "The rank " + Where(s) + ".\n"
	}
	var text strings.Builder
	for i, thread := range s.Threads {
		name := "Main thread"
		if i > 0 {
			name = fmt.Sprintf("\nThread %d", i)
		}
		fmt.Fprintf(&text, "%s (most recent call last):\n", name)
		for _, f := range thread.Frames {
			fmt.Fprintf(&text, "  File %q, line %d, in %s\n", f.File, f.Line, f.Function)
		}
		if len(thread.Frames) == 0 {
			text.WriteString("  outside Python code\n")
		}
	}
	return text.String()
}

// Ranks abbreviates a list of ranks, as in "index/0 train/0-2,5".
func Ranks(ids []job.RankID) string {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), compareRanks))
	follows := func(i int) bool {
		return i > 0 && i < len(ids) && ids[i].Role == ids[i-1].Role && ids[i].Rank == ids[i-1].Rank+1
	}
	var text strings.Builder
	for i, id := range ids {
		switch {
		case i == 0 || id.Role != ids[i-1].Role:
			fmt.Fprintf(&text, " %s", id)
		case !follows(i):
			fmt.Fprintf(&text, ",%d", id.Rank)
		case !follows(i + 1):
			fmt.Fprintf(&text, "-%d", id.Rank)
		}
	}
	return strings.TrimPrefix(text.String(), " ")
}
