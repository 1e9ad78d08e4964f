package ranklog

import (
	"bytes"
	"regexp"
	"time"
)

const (
	// MaxTracebackBytes is how much of a traceback's end is kept.
	MaxTracebackBytes = 16 << 10
	// MaxMessageBytes is how much of an exception's first line is kept.
	MaxMessageBytes = maxKeptLineBytes
	// An exception's message may go on for many lines, which Python writes together.
	messageWindow   = 50 * time.Millisecond
	maxMessageLines = 20
	pipeSkew        = 250 * time.Millisecond
)

// Exception is a Python exception that a rank printed.
type Exception struct {
	Message   string // such as "ValueError: …"
	Traceback string
	At        time.Time
	// What the rank printed later. Output on standard output means that it went on;
	// libraries that are shutting down write to standard error.
	LaterStdout bool
	LaterStderr int // lines
}

var (
	tracebackHeader = []byte("Traceback (most recent call last):")
	syntaxErrorHead = regexp.MustCompile(`^  File ".*", line \d+$`) // it has no header
	exceptionLine   = regexp.MustCompile(`^[A-Za-z_][\w.<>]*(:.*)?$`)
)

// tracebackFinder picks the last Python exception out of standard error.
type tracebackFinder struct {
	state     finderState
	text      []byte // of the traceback being read, and those chained to it
	began     time.Time
	trailing  int  // lines since the exception's
	chained   bool // the line before announced a chained exception
	dismissed bool // the line before announced one that Python ignores, as in __del__

	found     Exception // but for its Traceback
	traceback []byte
}

type finderState int

const (
	outside finderState = iota
	inFrames
	inIgnoredFrames
	inMessage
)

func (f *tracebackFinder) see(line []byte, now time.Time) {
	line = withoutRankPrefix(line[:min(len(line), maxKeptLineBytes)])
	if f.state == inMessage && (now.Sub(f.began) > messageWindow || f.trailing >= maxMessageLines) {
		f.state = outside
	}
	announcesChain := bytes.HasPrefix(line, []byte("During handling of the above")) || bytes.HasPrefix(line, []byte("The above exception was"))
	announcesIgnored := bytes.HasPrefix(line, []byte("Exception ignored"))
	switch {
	case bytes.HasSuffix(line, tracebackHeader): // a progress bar may precede it on the line
		f.begin(tracebackHeader, f.chained || bytes.HasPrefix(line, []byte("Original ")), now)
	case f.state == outside && bytes.HasPrefix(line, []byte("  File ")) && syntaxErrorHead.Match(line):
		f.begin(line, false, now)
	case f.state == inIgnoredFrames:
		if exceptionLine.Match(line) {
			f.state = outside
		}
	case f.state == inFrames:
		f.keep(line)
		if exceptionLine.Match(line) {
			f.state, f.trailing, f.found = inMessage, 0, Exception{Message: string(line), At: f.began}
			f.began, f.traceback = now, bytes.Clone(f.text)
		}
	case announcesIgnored:
		f.state = outside
	case f.state == inMessage || announcesChain:
		f.keep(line)
		f.trailing++
		f.traceback = bytes.Clone(f.text)
	default:
		f.found.LaterStderr++
	}
	if len(line) > 0 {
		f.chained, f.dismissed = announcesChain, announcesIgnored
	}
}

// seeStdout allows for the two pipes being read out of order.
func (f *tracebackFinder) seeStdout(now time.Time) {
	f.found.LaterStdout = f.found.LaterStdout || now.Sub(f.found.At) > pipeSkew
}

func (f *tracebackFinder) begin(line []byte, chained bool, now time.Time) {
	if f.dismissed {
		f.state = inIgnoredFrames
		return
	}
	if !chained {
		f.text = f.text[:0]
	}
	f.state, f.began = inFrames, now
	f.keep(line)
}

func (f *tracebackFinder) keep(line []byte) {
	if len(f.text) > 2*MaxTracebackBytes {
		f.text = append(f.text[:0], LastBytes(f.text)...)
	}
	f.text = append(append(f.text, line...), '\n')
}

func (f *tracebackFinder) last() Exception {
	last := f.found
	last.Traceback = string(bytes.TrimSpace(LastBytes(f.traceback)))
	return last
}

// LastBytes returns the whole lines within the last MaxTracebackBytes of a text.
func LastBytes(text []byte) []byte {
	if len(text) <= MaxTracebackBytes {
		return text
	}
	text = text[len(text)-MaxTracebackBytes:]
	return text[bytes.IndexByte(text[:len(text)-1], '\n')+1:]
}

// withoutRankPrefix drops the "[rank3]: " that torch.distributed puts before each line.
func withoutRankPrefix(line []byte) []byte {
	rest, opened := bytes.CutPrefix(line, []byte("[rank"))
	rest, closed := bytes.CutPrefix(bytes.TrimLeft(rest, "0123456789"), []byte("]:"))
	if !opened || !closed {
		return line
	}
	return bytes.TrimPrefix(rest, []byte(" "))
}
